// A perceptron with two layers: probabilities = sigmoid(relu(features @ w1 + b1) @ w2 + b2), for a batch of 2.
func.func @mlp(%features: tensor<1x2x4xf32>) -> tensor<1x2x2xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %w1 = "tosa.const"() <{values = dense<[[[0.5, -1.0, 0.25], [1.5, 0.75, -0.5], [-0.25, 0.5, 1.0], [1.0, -0.75, 0.5]]]> : tensor<1x4x3xf32>}> : () -> tensor<1x4x3xf32>
  %b1 = "tosa.const"() <{values = dense<[[[0.125, -0.25, 0.5]]]> : tensor<1x1x3xf32>}> : () -> tensor<1x1x3xf32>
  %w2 = "tosa.const"() <{values = dense<[[[1.0, -0.5], [-1.5, 0.25], [0.5, 0.75]]]> : tensor<1x3x2xf32>}> : () -> tensor<1x3x2xf32>
  %b2 = "tosa.const"() <{values = dense<[[[-0.5, 0.25]]]> : tensor<1x1x2xf32>}> : () -> tensor<1x1x2xf32>
  %0 = tosa.matmul %features, %w1, %zero, %zero : (tensor<1x2x4xf32>, tensor<1x4x3xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x2x3xf32>
  %1 = tosa.add %0, %b1 : (tensor<1x2x3xf32>, tensor<1x1x3xf32>) -> tensor<1x2x3xf32>
  %hidden = tosa.clamp %1 {min_val = 0.0 : f32, max_val = 3.40282347E+38 : f32} : (tensor<1x2x3xf32>) -> tensor<1x2x3xf32>
  %2 = tosa.matmul %hidden, %w2, %zero, %zero : (tensor<1x2x3xf32>, tensor<1x3x2xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x2x2xf32>
  %3 = tosa.add %2, %b2 : (tensor<1x2x2xf32>, tensor<1x1x2xf32>) -> tensor<1x2x2xf32>
  %probabilities = tosa.sigmoid %3 : (tensor<1x2x2xf32>) -> tensor<1x2x2xf32>
  return %probabilities : tensor<1x2x2xf32>
}
