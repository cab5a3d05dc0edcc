// Rearranges weights into the panels that a matrix product reads.
//
// A model stores each column's weights together, but the product wants one step of depth for a few
// vectors of columns at a time. After packing, it reads each panel once from start to end.

#pragma once

#include <cstddef>
#include <cstdint>

#include "compute/gemm.h"

namespace gearbox::compute {

// A filter of [columns][segments][depth], to be packed for GemmParams.
struct PanelShape {
  int columns;
  int segments;
  int depth;
  bool has_wide_steps = false;
};

// Where the elements of an unpacked matrix lie.
struct Strides {
  int64_t column;
  int64_t depth;
};

// For bytes, round `depth` up to whole steps first.
int64_t PackedElements(const PanelShape& shape, int lanes);
void PackFloats(int lanes, PackVectorFunction* pack_vector, const float* weights, Strides strides,
                int columns, int depth, float* packed);
// For Kernels::multiply_pairs: as PackedElements() for 8 lanes. The depth is even and contiguous.
void PackPairs(const float* weights, int64_t column_stride, int columns, int depth, float* packed);
// Stores (byte ^ flip) - 128, so that GemmParams::weight_offset is 128 - zero_point. `left` is the
// other side's encoding.
void PackBytes(int lanes, Encoding left, const uint8_t* weights, Strides strides, Format format,
               const PanelShape& shape, int8_t* packed);
// For weights of 16 bits, as [column][depth]. A step has one float16, or two of the others.
void PackHalves(int lanes, Encoding encoding, const void* weights, const PanelShape& shape,
                void* packed);

}  // namespace gearbox::compute
