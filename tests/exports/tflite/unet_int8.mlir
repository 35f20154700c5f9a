module attributes {tf_saved_model.semantics, tfl.description = "MLIR Converted.", tfl.metadata = {CONVERSION_METADATA = "\0C\00\00\00\08\00\0E\00\08\00\04\00\08\00\00\00\10\00\00\00(\00\00\00\00\00\06\00\08\00\04\00\06\00\00\00\04\00\00\00\01\00\00\00\EB\03\00\00\0C\00\18\00\14\00\10\00\0C\00\04\00\0C\00\00\00\9E\8F\FFR6\0B\82(\02\00\00\00\02\00\00\00\04\00\00\00\06\00\00\002.22.1\00\00", min_runtime_version = "2.2.0\00\00\00\00\00\00\00\00\00\00\00"}, tfl.schema_version = 3 : i32} {
  func.func @main(%arg0: tensor<?x8x8x3xi8> {tf_saved_model.index_path = ["keras_tensor_109"]}) -> (tensor<?x8x8x1xi8> {tf_saved_model.index_path = ["output_0"]}) attributes {tf.entry_function = {inputs = "serving_default_keras_tensor_109:0", outputs = "StatefulPartitionedCall_1:0"}, tf_saved_model.exported_names = ["serving_default"]} {
    %0 = "tosa.const"() <{values = dense<38> : tensor<1xi8>}> : () -> tensor<1xi8>
    %1 = "tosa.const"() <{values = dense<1953945354> : tensor<1xi32>}> : () -> tensor<1xi32>
    %2 = "tosa.const"() <{values = dense<4> : tensor<1xi8>}> : () -> tensor<1xi8>
    %3 = "tosa.const"() <{values = dense<0> : tensor<1xi32>}> : () -> tensor<1xi32>
    %4 = "tosa.const"() <{values = dense<[[[[42, -110, 110, 127, 41, -46]]]]> : tensor<1x1x1x6xi8>}> : () -> tensor<1x1x1x6xi8>
    %5 = "tosa.const"() <{values = dense<41> : tensor<3xi8>}> : () -> tensor<3xi8>
    %6 = "tosa.const"() <{values = dense<[1635057208, 1647613846, 1656677450]> : tensor<3xi32>}> : () -> tensor<3xi32>
    %7 = "tosa.const"() <{values = dense<"0xD2B2C72F29D7A85DC967CEA14D85AECDC0D717A722C600D09064631E27109EB1B46778DB162EC9D835CF1D81B816255BF9906C46BB04D4F5B8D3678FCF04CA1CA137639FF1BE4D8398E4C8B481060BE0C49518A7F95B9321FDE52300ACC6137EDA6EBCFD90FA13AC940FA0A7C49DA861933AED4B3D81181C8CA74E1C28266D730E5948C1E447897EA9F8339BCCE4BE4786EBBEA9F878730A6AE0E9E575E31FB2A8CC"> : tensor<3x3x3x6xi8>}> : () -> tensor<3x3x3x6xi8>
    %8 = "tosa.const"() <{values = dense<[38, 37, 37, 37, 37, 37]> : tensor<6xi8>}> : () -> tensor<6xi8>
    %9 = "tosa.const"() <{values = dense<[2147307197, 1223357680, 1162944270, 1161024314, 1126608824, 1174303535]> : tensor<6xi32>}> : () -> tensor<6xi32>
    %10 = "tosa.const"() <{values = dense<-128> : tensor<1xi8>}> : () -> tensor<1xi8>
    %11 = "tosa.const"() <{values = dense<0> : tensor<1xi32>}> : () -> tensor<1xi32>
    %12 = "tosa.const"() <{values = dense<[[[[5, 0, 3], [-87, 25, 120]], [[127, 75, -114], [-96, -41, 24]]], [[[-50, 127, -7], [-97, 123, -14]], [[104, 75, 17], [83, 25, -72]]], [[[93, 15, -98], [66, -71, -87]], [[66, 53, 108], [-16, 127, 62]]], [[[-108, -17, 40], [55, -39, -14]], [[97, -66, 96], [-127, 87, 89]]], [[[-30, 80, -4], [53, -10, -127]], [[76, 103, -62], [-68, -103, -9]]], [[[-85, 21, 127], [101, 69, 80]], [[-116, 127, 121], [121, 18, 112]]]]> : tensor<6x2x2x3xi8>}> : () -> tensor<6x2x2x3xi8>
    %13 = "tosa.const"() <{values = dense<0> : tensor<6xi32>}> : () -> tensor<6xi32>
    %14 = "tosa.const"() <{values = dense<-2> : tensor<1xi8>}> : () -> tensor<1xi8>
    %15 = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
    %16 = tosa.conv2d %arg0, %12, %13, %14, %15 {acc_type = i32, dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 2, 2>} : (tensor<?x8x8x3xi8>, tensor<6x2x2x3xi8>, tensor<6xi32>, tensor<1xi8>, tensor<1xi8>) -> tensor<?x4x4x6xi32>
    %17 = tosa.rescale %16, %9, %8, %11, %10 {input_unsigned = false, output_unsigned = false, per_channel = true, rounding_mode = DOUBLE_ROUND, scale32 = true} : (tensor<?x4x4x6xi32>, tensor<6xi32>, tensor<6xi8>, tensor<1xi32>, tensor<1xi8>) -> tensor<?x4x4x6xi8>
    %18 = tosa.clamp %17 {max_val = 127 : i8, min_val = -128 : i8} : (tensor<?x4x4x6xi8>) -> tensor<?x4x4x6xi8>
    %19 = tosa.transpose_conv2d %18, %7, %11, %10, %15 {acc_type = i32, out_pad = array<i64: 0, -1, 0, -1>, stride = array<i64: 2, 2>} : (tensor<?x4x4x6xi8>, tensor<3x3x3x6xi8>, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>) -> tensor<?x8x8x3xi32>
    %20 = tosa.rescale %19, %6, %5, %11, %14 {input_unsigned = false, output_unsigned = false, per_channel = true, rounding_mode = DOUBLE_ROUND, scale32 = true} : (tensor<?x8x8x3xi32>, tensor<3xi32>, tensor<3xi8>, tensor<1xi32>, tensor<1xi8>) -> tensor<?x8x8x3xi8>
    %21 = tosa.concat %arg0, %20 {axis = 3 : i32} : (tensor<?x8x8x3xi8>, tensor<?x8x8x3xi8>) -> tensor<?x8x8x6xi8>
    %22 = tosa.conv2d %21, %4, %3, %14, %15 {acc_type = i32, dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>} : (tensor<?x8x8x6xi8>, tensor<1x1x1x6xi8>, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>) -> tensor<?x8x8x1xi32>
    %23 = tosa.rescale %22, %1, %0, %11, %2 {input_unsigned = false, output_unsigned = false, per_channel = false, rounding_mode = DOUBLE_ROUND, scale32 = true} : (tensor<?x8x8x1xi32>, tensor<1xi32>, tensor<1xi8>, tensor<1xi32>, tensor<1xi8>) -> tensor<?x8x8x1xi8>
    return %23 : tensor<?x8x8x1xi8>
  }
}
