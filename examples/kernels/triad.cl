__kernel void triad(__global float* out, __global const float* x, __global const float* y, float a) {
    size_t i = get_global_id(0);
    out[i] = a * x[i] + y[i];
}
