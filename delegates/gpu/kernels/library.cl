// Every kernel, in the language that OpenCL C and GLSL share once opencl.cl or vulkan.glsl has
// bridged their differences. docs/gpu.md has its rules.

#include "common.cl"
#include "functions.cl"
#include "work_group.cl"
#include "tile.cl"

#include "attention.cl"
#include "convolution.cl"
#include "depthwise.cl"
#include "gemm.cl"
#include "image.cl"
#include "movement.cl"
#include "reduction.cl"
#include "winograd.cl"
