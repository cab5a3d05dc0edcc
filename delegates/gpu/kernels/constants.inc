// The numbers that are fixed when a kernel is compiled: macros in OpenCL, and specialisation
// constants in Vulkan. Each row has an id, the names in kernels and in C++, and the default.

CONSTANT(0, SCRATCH, kScratch, 1)  // Slices of local memory.
CONSTANT(1, COOPERATIVE, kCooperative, 0)
CONSTANT(2, ROWS, kRows, 1)
CONSTANT(3, SLICES, kSlices, 1)
CONSTANT(4, ROLLED_EPILOGUE, kRolledEpilogue, 0)
CONSTANT(5, CENTRED, kCentred, 0)
CONSTANT(6, INTEGER_SUMS, kIntegerSums, 0)
CONSTANT(7, HALF_MATH, kHalfMath, 0)
CONSTANT(8, PACKED_BYTES, kPackedBytes, 0)
CONSTANT(9, BLOCKED, kBlocked, 0)
CONSTANT(10, BLOCK, kBlock, 1)
CONSTANT(11, TRANSPOSED, kTransposed, 0)
CONSTANT(12, MULTIPLIED, kMultiplied, 0)
CONSTANT(13, FILTER_WIDTH, kFilterWidth, 1)
CONSTANT(14, STRIDE, kStride, 1)
CONSTANT(15, WHOLE_SLICES, kWholeSlices, 0)
CONSTANT(16, MODE, kMode, 0)  // Each kernel says what it means.
CONSTANT(17, SUBGROUP, kSubgroup, 1)  // If it is more, every subgroup has just so many lanes.
CONSTANT(18, MATRIX_ROWS, kMatrixRows, 16)
CONSTANT(19, MATRIX_COLUMNS, kMatrixColumns, 16)
CONSTANT(20, MATRIX_DEPTH, kMatrixDepth, 16)
