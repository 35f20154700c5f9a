"""Exports small Keras models through TensorFlow Lite as MLIR text, in f32, with f16 weights, and in int8.

Needs `pip install tensorflow-cpu`, and on the PATH `tosa-converter-for-tflite`, from an environment of its own.

python tools/tosa_models/with_tflite.py FOLDER [MODEL ...]
"""

import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers as k


def chain(x, *layers):
    for layer in layers:
        x = layer(x)
    return x


def cnn():
    x = keras.Input((8, 8, 3))
    features = k.Conv2D(4, 3, padding="same", activation="relu"), k.MaxPool2D(), k.Conv2D(6, 3, activation="relu")
    return x, chain(x, *features, k.Flatten(), k.Dense(5, "softmax"))


def resnet():
    x = keras.Input((8, 8, 3))
    stem = chain(x, k.Conv2D(8, 3, 2, "same"), k.BatchNormalization(), k.ReLU())
    body = chain(stem, k.Conv2D(8, 3, padding="same"), k.BatchNormalization(), k.ReLU(), k.Conv2D(8, 1))
    return x, chain(stem + body, k.ReLU(), k.GlobalAveragePooling2D(), k.Dense(5))


def mobilenet():
    x = keras.Input((8, 8, 3))
    wide = chain(x, k.Conv2D(8, 1), k.ReLU(6), k.ZeroPadding2D(), k.DepthwiseConv2D(3, 2, activation="hard_swish"))
    gate = chain(wide, k.GlobalAveragePooling2D(keepdims=True), k.Conv2D(8, 1, activation="sigmoid"))
    return x, chain(wide * gate, k.AveragePooling2D(2), k.Conv2D(4, 1))


def mlp():
    x = keras.Input((16,))
    return x, chain(x, k.Dense(12, "tanh"), k.Dense(8), k.LeakyReLU(), k.Dense(4, "sigmoid"))


def transformer():
    x = keras.Input((6, 16), batch_size=1)
    mixed = k.LayerNormalization()(x + k.MultiHeadAttention(2, 8)(x, x))
    # The converter writes the approximate GELU, whichever the model has.
    wide = keras.activations.gelu(k.Dense(32)(mixed), approximate=True)
    return x, k.LayerNormalization()(mixed + k.Dense(16)(wide))


def embedding():
    x = keras.Input((6,), dtype="int32")
    return x, chain(x, k.Embedding(20, 8), k.GlobalAveragePooling1D(), k.Dense(4))


def upsampling():
    x = keras.Input((4, 4, 3), batch_size=1)
    return x, chain(x, k.Conv2D(2, 1), k.UpSampling2D(), k.Conv2D(2, 3), k.UpSampling2D(interpolation="bilinear"))


def unet():
    x = keras.Input((8, 8, 3))
    up = chain(x, k.Conv2D(6, 2, 2, activation="relu"), k.Conv2DTranspose(3, 3, 2, "same"))
    return x, k.Conv2D(1, 1)(k.Concatenate()([x, up]))


def video():
    x = keras.Input((4, 5, 5, 2))
    return x, chain(x, k.Conv3D(3, 3, padding="same", activation="relu"), k.Conv3D(2, 2))


def audio():
    x = keras.Input((16, 6))
    return x, chain(x, k.Conv1D(4, 3, activation="relu"), k.MaxPool1D(), k.Conv1D(2, 3), k.Flatten(), k.Dense(3))


def lstm():
    x = keras.Input((6, 8), batch_size=1)
    return x, k.LSTM(4)(x)


def argmax():
    x = keras.Input((16,))
    return x, chain(x, k.Dense(8), k.Lambda(lambda scores: tf.argmax(scores, -1)))


MODELS = [cnn, resnet, mobilenet, mlp, transformer, embedding, upsampling, unet, video, audio, lstm, argmax]
VARIANTS = {"": MODELS, "_f16": [cnn, mlp], "_int8": [cnn, resnet, mobilenet, mlp, upsampling, unet, audio]}


def example(shape, dtype):
    if np.dtype(dtype).kind == "f":
        return np.random.normal(size=shape).astype(dtype)
    return np.random.randint(*(-128, 128) if dtype == np.int8 else (0, 20), shape).astype(dtype)


def convert(model, variant):
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if variant:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if variant == "_f16":
        converter.target_spec.supported_types = [tf.float16]
    elif variant == "_int8":
        samples = [[example((1, *one.shape[1:]), one.dtype) for one in model.inputs] for _ in range(20)]
        converter.representative_dataset = lambda: samples
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = tf.int8
    return converter.convert()


def export(path, make, variant):
    """The batch stays dynamic, as Keras leaves it, in each model that the converter takes so."""
    keras.utils.set_random_seed(0)
    (flatbuffer := path.with_suffix(".tflite")).write_bytes(convert(keras.Model(*make()), variant))
    subprocess.run(["tosa-converter-for-tflite", flatbuffer, "--text", "-o", path.with_suffix(".mlir")], check=True)
    kernels = tf.lite.experimental.OpResolverType
    try:
        interpreter = tf.lite.Interpreter(str(flatbuffer), experimental_op_resolver_type=kernels.BUILTIN_REF)
    except ValueError:  # Not every operator has a reference kernel.
        tuned = kernels.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        interpreter = tf.lite.Interpreter(str(flatbuffer), experimental_op_resolver_type=tuned)
    interpreter.allocate_tensors()
    arrays = {}
    for index, one in enumerate(interpreter.get_input_details()):
        arrays[f"input{index}"] = example(one["shape"], one["dtype"])
        interpreter.set_tensor(one["index"], arrays[f"input{index}"])
    interpreter.invoke()
    for index, one in enumerate(interpreter.get_output_details()):
        arrays[f"output{index}"] = interpreter.get_tensor(one["index"])
    np.savez(path, **arrays)


if __name__ == "__main__":
    folder, wanted = Path(sys.argv[1]), sys.argv[2:]
    folder.mkdir(parents=True, exist_ok=True)
    for variant, models in VARIANTS.items():
        for make in models:
            if (name := make.__name__ + variant) in wanted or not wanted:
                export(folder / name, make, variant)
