//! Whole models, from an ONNX file to their outputs, with every kernel set of this CPU.

mod chart;
mod damage;
mod files;
mod frozen;
mod fusion;
mod instance;
mod limits;
mod manual;
mod product;
mod random;
mod refusals;
mod tflite;
mod unary;
