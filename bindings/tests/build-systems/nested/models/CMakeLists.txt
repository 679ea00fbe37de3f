find_package(qmote REQUIRED)
qmote_add_model(firmware "${MODELS}/digits.onnx")
