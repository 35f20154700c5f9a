module {
  func.func @main(%arg0: tensor<1x6xi64>) -> tensor<1x6x4xf32> {
    %0 = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
    %1 = "tosa.const"() <{values = dense<0.000000e+00> : tensor<1xf32>}> : () -> tensor<1xf32>
    %2 = tosa.const_shape  {values = dense<[6, 4]> : tensor<2xindex>} : () -> !tosa.shape<2>
    %3 = tosa.const_shape  {values = dense<[1, 6, 4]> : tensor<3xindex>} : () -> !tosa.shape<3>
    %4 = "tosa.const"() <{values = dense_resource<torch_tensor_20_8_torch.float32> : tensor<1x20x8xf32>}> : () -> tensor<1x20x8xf32>
    %5 = "tosa.const"() <{values = dense<1.250000e-01> : tensor<1x1x1xf64>}> : () -> tensor<1x1x1xf64>
    %6 = "tosa.const"() <{values = dense<1.250000e-01> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
    %7 = "tosa.const"() <{values = dense<9.99999974E-6> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
    %8 = "tosa.const"() <{values = dense_resource<torch_tensor_8_torch.float32> : tensor<1x1x8xf32>}> : () -> tensor<1x1x8xf32>
    %9 = "tosa.const"() <{values = dense_resource<torch_tensor_8_torch.float32_1> : tensor<1x1x8xf32>}> : () -> tensor<1x1x8xf32>
    %10 = "tosa.const"() <{values = dense<[[[-0.0680997819, -0.318218678, -0.0407981053, 0.169884294], [-0.0694176256, -0.0238603428, -0.157828644, 0.12486054], [-0.3172611, 0.310921729, 0.282720119, -0.0850206465], [-0.305271387, -0.14421159, -0.285704792, -7.435420e-02], [-0.0553238504, 0.319259793, 0.0379380211, -0.291356772], [0.00457221642, 0.128040686, -0.0740230158, 0.191570833], [-0.160610422, -0.319068104, 0.252476931, 0.280713648], [0.133183286, 0.223692283, 0.0986924916, 0.241910011]]]> : tensor<1x8x4xf32>}> : () -> tensor<1x8x4xf32>
    %11 = "tosa.const"() <{values = dense_resource<torch_tensor_4_torch.float32> : tensor<1x4xf32>}> : () -> tensor<1x4xf32>
    %12 = tosa.cast %arg0 : (tensor<1x6xi64>) -> tensor<1x6xi32>
    %13 = tosa.gather %4, %12 : (tensor<1x20x8xf32>, tensor<1x6xi32>) -> tensor<1x6x8xf32>
    %14 = tosa.cast %13 : (tensor<1x6x8xf32>) -> tensor<1x6x8xf64>
    %15 = tosa.reduce_sum %14 {axis = 2 : i32} : (tensor<1x6x8xf64>) -> tensor<1x6x1xf64>
    %16 = tosa.mul %15, %5, %0 : (tensor<1x6x1xf64>, tensor<1x1x1xf64>, tensor<1xi8>) -> tensor<1x6x1xf64>
    %17 = tosa.sub %14, %16 : (tensor<1x6x8xf64>, tensor<1x6x1xf64>) -> tensor<1x6x8xf64>
    %18 = tosa.mul %17, %17, %0 : (tensor<1x6x8xf64>, tensor<1x6x8xf64>, tensor<1xi8>) -> tensor<1x6x8xf64>
    %19 = tosa.reduce_sum %18 {axis = 2 : i32} : (tensor<1x6x8xf64>) -> tensor<1x6x1xf64>
    %20 = tosa.mul %19, %5, %0 : (tensor<1x6x1xf64>, tensor<1x1x1xf64>, tensor<1xi8>) -> tensor<1x6x1xf64>
    %21 = tosa.cast %20 : (tensor<1x6x1xf64>) -> tensor<1x6x1xf32>
    %22 = tosa.reduce_sum %13 {axis = 2 : i32} : (tensor<1x6x8xf32>) -> tensor<1x6x1xf32>
    %23 = tosa.mul %22, %6, %0 : (tensor<1x6x1xf32>, tensor<1x1x1xf32>, tensor<1xi8>) -> tensor<1x6x1xf32>
    %24 = tosa.add %21, %7 : (tensor<1x6x1xf32>, tensor<1x1x1xf32>) -> tensor<1x6x1xf32>
    %25 = tosa.rsqrt %24 : (tensor<1x6x1xf32>) -> tensor<1x6x1xf32>
    %26 = tosa.sub %13, %23 : (tensor<1x6x8xf32>, tensor<1x6x1xf32>) -> tensor<1x6x8xf32>
    %27 = tosa.mul %26, %25, %0 : (tensor<1x6x8xf32>, tensor<1x6x1xf32>, tensor<1xi8>) -> tensor<1x6x8xf32>
    %28 = tosa.mul %27, %8, %0 : (tensor<1x6x8xf32>, tensor<1x1x8xf32>, tensor<1xi8>) -> tensor<1x6x8xf32>
    %29 = tosa.add %28, %9 : (tensor<1x6x8xf32>, tensor<1x1x8xf32>) -> tensor<1x6x8xf32>
    %30 = tosa.matmul %29, %10, %1, %1 : (tensor<1x6x8xf32>, tensor<1x8x4xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x6x4xf32>
    %31 = tosa.reshape %30, %2 : (tensor<1x6x4xf32>, !tosa.shape<2>) -> tensor<6x4xf32>
    %32 = tosa.add %31, %11 : (tensor<6x4xf32>, tensor<1x4xf32>) -> tensor<6x4xf32>
    %33 = tosa.reshape %32, %3 : (tensor<6x4xf32>, !tosa.shape<3>) -> tensor<1x6x4xf32>
    return %33 : tensor<1x6x4xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_20_8_torch.float32: "0x04000000851B90BF8A8093BFD64B80BE5D25DEBE1545593F8327313F6DCCA1BEC15F07C03801A53EF4B4A1BFFF30B33EBBC39D3E776FF53D936B9E3F8EF28E3F7C367DBEC223ADBF4614D9BF0410113F5D234B3F8B4D193F5B0DC7BFCAC6AEBE4E2FED3F6B0C403F2BE315BFEB8E31BEA4E13B3EC0D6B13F000DCB3F9C40723F33FB57BFC8131DBF6467013D2840FCBE70607E3ED01FE13ED637E63DF80A243F3CDFE13EB987D1BD9CDD4A3F534F94BE1712573D2FDA053F55571340B704BCBF9E18CBBF9F4F2CBFDE715F3FF415873FAA1C363E10DD6BBE0894C8BE5D150B3F1752CABE9476E4BE24783E3F75AFC23FAD455A40D9FDC3BF23F89DBFC2ECE83FFC300DBF3EBA11BF3F836B3F392F8E3F981AA53FCE34BDBF8B4D2440C23CF2BE4FCDAB3EC18DD0BF00BC0CBFD6ACF5BE42D6FFBED09288BF57B68E3F2C0C10BEDE454E3F5C2DBFBD86E22F3FD69B56BF25C9693A5F86573F47D1CCBE170D853FD85FB73EACE77BBE6E5C134031DBF0BF90AE4BBDDCC185BF3DDD74BFB458093D3CC8353FC5ABD23F041AAEBFE16AB03E0D16053FAD4027C01326D9BF37B869BE43568F3E46DA7C3EEF769D3D190FAD3E59A7E83E0FF4E93EFA885DBFCC03483F12426DBFF01560BE1CD81BC0555495BD55350BBD9967763F2EC6B23EEFE46BBF812C66BD2B691FBFFE6CEDBEF7FCF53F731ACEBE95C0FD3DA017953F35626C3FE492B13FEA2462BFD47BD6BE1C094EBFCBCB103FDB401C3F5C0BEF3E22AFF93F9D1388BFF75C9EBD6A62EE3DC80F18BF0A399FBFF115D1BD504B84BF3212A0BE30AF7B3EBDEF84BEB25AF23D74D0793EA211953F41C0933E24F0C53EB3E34DBEB483F1BDD4CF443E13AC45BF843EF3BF4FD0053E9C4C34BF1B23A13E9A2B213E434EC53E",
      torch_tensor_8_torch.float32: "0x040000000000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F",
      torch_tensor_8_torch.float32_1: "0x040000000000000000000000000000000000000000000000000000000000000000000000",
      torch_tensor_4_torch.float32: "0x04000000CD5F7FBED22C813CA2367FBEEB4B47BE"
    }
  }
#-}
