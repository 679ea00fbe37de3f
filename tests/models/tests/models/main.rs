//! Whole models, from an ONNX file to their outputs, with every kernel set of this CPU.

mod audio;
mod chart;
mod damage;
mod decoders;
mod error_kinds;
mod files;
mod frozen;
mod fusion;
mod gemm;
mod instance;
mod limits;
mod manual;
mod random;
mod refusals;
mod schedules;
mod session;
mod tflite;
mod unary;
