version: "@VERSION@"
description: Runs quantized neural networks with no heap, with the same bits on every CPU
license: MIT OR Apache-2.0
targets: [@ESP_CHIPS@]
