"""The Gymnasium environments, and the engine that checks their input and drives the kernels."""
