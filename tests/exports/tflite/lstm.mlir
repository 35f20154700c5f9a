module attributes {tf_saved_model.semantics, tfl.description = "MLIR Converted.", tfl.metadata = {CONVERSION_METADATA = "\10\00\00\00\00\00\00\00\08\00\0E\00\08\00\04\00\08\00\00\00\10\00\00\00$\00\00\00\00\00\06\00\08\00\04\00\06\00\00\00\04\00\00\00\00\00\00\00\0C\00\18\00\14\00\10\00\0C\00\04\00\0C\00\00\00'\9A\99\04<)KU\02\00\00\00\02\00\00\00\04\00\00\00\06\00\00\002.22.1\00\00", min_runtime_version = "1.15.0\00\00\00\00\00\00\00\00\00\00"}, tfl.schema_version = 3 : i32} {
  func.func @main(%arg0: tensor<1x6x8xf32> {tf_saved_model.index_path = ["keras_tensor_9"]}) -> (tensor<1x4xf32> {tf_saved_model.index_path = ["output_0"]}) attributes {tf.entry_function = {inputs = "serving_default_keras_tensor_9:0", outputs = "StatefulPartitionedCall_1:0"}, tf_saved_model.exported_names = ["serving_default"]} {
    %0 = tosa.const_shape  {values = dense<[1, 1, 4]> : tensor<3xindex>} : () -> !tosa.shape<3>
    %1 = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
    %2 = tosa.const_shape  {values = dense<[0, 12]> : tensor<2xindex>} : () -> !tosa.shape<2>
    %3 = tosa.const_shape  {values = dense<[0, 8]> : tensor<2xindex>} : () -> !tosa.shape<2>
    %4 = tosa.const_shape  {values = dense<[0, 4]> : tensor<2xindex>} : () -> !tosa.shape<2>
    %5 = tosa.const_shape  {values = dense<[1, 4]> : tensor<2xindex>} : () -> !tosa.shape<2>
    %6 = tosa.const_shape  {values = dense<0> : tensor<2xindex>} : () -> !tosa.shape<2>
    %7 = "tosa.const"() <{values = dense<[[0.000000e+00, 0.000000e+00, 0.000000e+00, 0.000000e+00, 1.000000e+00, 1.000000e+00, 1.000000e+00, 1.000000e+00, 0.000000e+00, 0.000000e+00, 0.000000e+00, 0.000000e+00, 0.000000e+00, 0.000000e+00, 0.000000e+00, 0.000000e+00]]> : tensor<1x16xf32>}> : () -> tensor<1x16xf32>
    %8 = "tosa.const"() <{values = dense<"0x807C803C806773BCF4EFA1BE2855C4BE6C81BABEC0AF56BEA06B28BD4854023E408543BE44C8EE3EA0CE49BD60C9843D00BE893DE01B1FBDA046133D0017813BE084AD3E642C96BE947FE5BEB0DCC83E3092A63DEC44853EF85D533E58A4093E7C6BC9BE3402BEBE0C2B973E5CC4B23E4C548CBEB82D7ABE40A5A03C7C30F43EE02ED7BD586A753E04B6DA3E68085FBEE055663E1480D8BE0C49C83E78E533BE2467A0BEB85E4C3E884ACC3EF806E33E18F9A53EF8EB0ABE6C8184BE0CACE8BE00C073BA10AD403E48F0743E147DA4BE40BC02BD309C66BEB002B0BEB03E31BEF034F93EBC61BE3E08C3B43EA025A33EE0B4D23ED8F5F6BE54DBA63E80A2983E203E5E3D80CBAA3D5C75883E80C075BD00B08E3BA400953E2C0AE43EE85BA4BE501680BD20FCF13E30B4DABE5082ECBEC0E396BC5CBFB73E4023C1BD402F02BD20D98F3E6CED84BE403F813EB05D77BE305DA0BDC4CAF3BEB0A8D03DF8E6983EE078A03DE81311BE98A9923EE076E33E60F3D9BD206BD7BD70AF3EBEB0079DBE8006163C00BE09BD083E463E589E0BBEF044DEBEB05C883E887C8BBE8836103EC094E2BC5498813E189F74BE2096C63DA8EC00BEA438A5BE409A9ABDB0C5C53DF4F4B5BE58BDCE3E8CB9BA3E70E6EC3EA8FC683ED0F5B83DD8BF533E44A1A4BE58EF133EA0DD56BDD036EF3E44BEA23EC027B3BC403C9A3D04B0A43EF01B97BD"> : tensor<16x1x1x8xf32>}> : () -> tensor<16x1x1x8xf32>
    %9 = tosa.const_shape  {values = dense<[1, 1, 1, 8]> : tensor<4xindex>} : () -> !tosa.shape<4>
    %10 = tosa.const_shape  {values = dense<1> : tensor<2xindex>} : () -> !tosa.shape<2>
    %11 = tosa.const_shape  {values = dense<[1, 16]> : tensor<2xindex>} : () -> !tosa.shape<2>
    %12 = "tosa.const"() <{values = dense<0.000000e+00> : tensor<1xf32>}> : () -> tensor<1xf32>
    %13 = "tosa.const"() <{values = dense<[[[[0.272068501, 0.118966952, -0.391068369, -0.142100245]]], [[[0.146659657, -0.13757576, 0.0504073128, -0.387186617]]], [[[0.301404178, -0.217103034, -0.0546674803, 0.229415208]]], [[[0.200275332, 0.322583973, -0.312475175, 0.448720574]]], [[[-0.438322157, -0.0692871958, -0.27601549, 0.286280632]]], [[[-0.180939883, 0.345825851, 0.36174953, 0.228842735]]], [[[-0.0269964952, -0.405424058, -0.298937738, -0.324504644]]], [[[-0.379366487, -0.100655384, -0.242645025, 0.0292681027]]], [[[1.96400215E-5, 0.206491277, -0.12541151, -0.266407073]]], [[[0.0168344602, 0.175074637, 0.446837962, -0.203355804]]], [[[0.265935838, -0.253768086, -0.00884988159, 0.204228461]]], [[[0.244321883, 0.00310799293, -0.0374574848, 0.264265925]]], [[[0.388316512, 0.377482235, -0.124451801, -0.102657065]]], [[[-0.143210337, -0.135307193, 0.214117184, 0.157341808]]], [[[0.181672975, -0.0458254293, 0.219718382, -0.0885868222]]], [[[2.626770e-01, -0.465005934, 0.249246359, 0.261558175]]]]> : tensor<16x1x1x4xf32>}> : () -> tensor<16x1x1x4xf32>
    %14 = tosa.const_shape  {values = dense<[1, 1, 1, 4]> : tensor<4xindex>} : () -> !tosa.shape<4>
    %15 = "tosa.const"() <{values = dense<1> : tensor<i32>}> : () -> tensor<i32>
    %16 = "tosa.const"() <{values = dense<6> : tensor<i32>}> : () -> tensor<i32>
    %17 = "tosa.const"() <{values = dense<0.000000e+00> : tensor<1x4xf32>}> : () -> tensor<1x4xf32>
    %18 = "tosa.const"() <{values = dense<0.000000e+00> : tensor<1x1x4xf32>}> : () -> tensor<1x1x4xf32>
    %19 = "tosa.const"() <{values = dense<0> : tensor<i32>}> : () -> tensor<i32>
    %20:5 = tosa.while_loop (%arg1 = %19, %arg2 = %19, %arg3 = %18, %arg4 = %17, %arg5 = %17) : (tensor<i32>, tensor<i32>, tensor<1x1x4xf32>, tensor<1x4xf32>, tensor<1x4xf32>) -> (tensor<i32>, tensor<i32>, tensor<1x1x4xf32>, tensor<1x4xf32>, tensor<1x4xf32>) {
      %22 = tosa.greater %16, %arg1 : (tensor<i32>, tensor<i32>) -> tensor<i1>
      %23 = tosa.greater %16, %arg2 : (tensor<i32>, tensor<i32>) -> tensor<i1>
      %24 = tosa.logical_and %22, %23 : (tensor<i1>, tensor<i1>) -> tensor<i1>
      tosa.yield %24 : tensor<i1>
    } do {
    ^bb0(%arg1: tensor<i32>, %arg2: tensor<i32>, %arg3: tensor<1x1x4xf32>, %arg4: tensor<1x4xf32>, %arg5: tensor<1x4xf32>):
      %22 = tosa.add %arg1, %15 : (tensor<i32>, tensor<i32>) -> tensor<i32>
      %23 = tosa.add %arg2, %15 : (tensor<i32>, tensor<i32>) -> tensor<i32>
      %24 = tosa.reshape %arg4, %14 : (tensor<1x4xf32>, !tosa.shape<4>) -> tensor<1x1x1x4xf32>
      %25 = tosa.conv2d %24, %13, %12, %12, %12 {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>} : (tensor<1x1x1x4xf32>, tensor<16x1x1x4xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x1x1x16xf32>
      %26 = tosa.reshape %25, %11 : (tensor<1x1x1x16xf32>, !tosa.shape<2>) -> tensor<1x16xf32>
      %27 = tosa.reshape %arg2, %10 : (tensor<i32>, !tosa.shape<2>) -> tensor<1x1xi32>
      %28 = tosa.gather %arg0, %27 : (tensor<1x6x8xf32>, tensor<1x1xi32>) -> tensor<1x1x8xf32>
      %29 = tosa.reshape %28, %9 : (tensor<1x1x8xf32>, !tosa.shape<4>) -> tensor<1x1x1x8xf32>
      %30 = tosa.conv2d %29, %8, %12, %12, %12 {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>} : (tensor<1x1x1x8xf32>, tensor<16x1x1x8xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x1x1x16xf32>
      %31 = tosa.reshape %30, %11 : (tensor<1x1x1x16xf32>, !tosa.shape<2>) -> tensor<1x16xf32>
      %32 = tosa.add %31, %26 : (tensor<1x16xf32>, tensor<1x16xf32>) -> tensor<1x16xf32>
      %33 = tosa.add %32, %7 : (tensor<1x16xf32>, tensor<1x16xf32>) -> tensor<1x16xf32>
      %34 = tosa.slice %33, %6, %5 : (tensor<1x16xf32>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<1x4xf32>
      %35 = tosa.slice %33, %4, %5 : (tensor<1x16xf32>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<1x4xf32>
      %36 = tosa.slice %33, %3, %5 : (tensor<1x16xf32>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<1x4xf32>
      %37 = tosa.slice %33, %2, %5 : (tensor<1x16xf32>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<1x4xf32>
      %38 = tosa.sigmoid %34 : (tensor<1x4xf32>) -> tensor<1x4xf32>
      %39 = tosa.sigmoid %35 : (tensor<1x4xf32>) -> tensor<1x4xf32>
      %40 = tosa.mul %39, %arg5, %1 : (tensor<1x4xf32>, tensor<1x4xf32>, tensor<1xi8>) -> tensor<1x4xf32>
      %41 = tosa.sigmoid %37 : (tensor<1x4xf32>) -> tensor<1x4xf32>
      %42 = tosa.tanh %36 : (tensor<1x4xf32>) -> tensor<1x4xf32>
      %43 = tosa.mul %38, %42, %1 : (tensor<1x4xf32>, tensor<1x4xf32>, tensor<1xi8>) -> tensor<1x4xf32>
      %44 = tosa.add %40, %43 : (tensor<1x4xf32>, tensor<1x4xf32>) -> tensor<1x4xf32>
      %45 = tosa.tanh %44 : (tensor<1x4xf32>) -> tensor<1x4xf32>
      %46 = tosa.mul %41, %45, %1 : (tensor<1x4xf32>, tensor<1x4xf32>, tensor<1xi8>) -> tensor<1x4xf32>
      %47 = tosa.reshape %46, %0 : (tensor<1x4xf32>, !tosa.shape<3>) -> tensor<1x1x4xf32>
      tosa.yield %22, %23, %47, %46, %44 : tensor<i32>, tensor<i32>, tensor<1x1x4xf32>, tensor<1x4xf32>, tensor<1x4xf32>
    }
    %21 = tosa.reshape %20#2, %5 : (tensor<1x1x4xf32>, !tosa.shape<2>) -> tensor<1x4xf32>
    return %21 : tensor<1x4xf32>
  }
}
