#version 450
// The matrix product on cooperative matrices. It is a module of its own, since those need Vulkan's
// memory model, which older devices lack. A compiler that does not know them leaves the kernel out.

#extension GL_GOOGLE_include_directive : require
#ifdef GL_KHR_cooperative_matrix
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#pragma use_vulkan_memory_model
#endif

#include "vulkan.glsl"

#ifdef GL_KHR_cooperative_matrix
#include "common.cl"
#include "functions.cl"
#include "tile.cl"

// Input slices in local memory at a time. There, an element has eight halves, and each line has one
// element to spare, so that lines start in different banks.
#define DEPTH 8
#define LEFT_PITCH (DEPTH / 2 + 1)

// A work-group is two by two subgroups. It copies its operands to local memory, as multiply_staged
// does, and each subgroup keeps ROWS by SLICES matrices of float32 sums. Those pass through local
// memory on their way to the epilogue, since no work-item may know which of their values it holds.
// The grid counts work-groups, as (tiles across, tiles down, matrices).
PRODUCT_KERNEL(multiply_matrices) {
  const int height = 2 * ROWS * MATRIX_ROWS, width = 2 * SLICES * MATRIX_COLUMNS / 8;
  const int right_start = height * LEFT_PITCH, right_pitch = width + 1;
  const int first_row = GLOBAL_ID(1) * height;
  const int first_slice = GLOBAL_ID(0) / LOCAL_SIZE(0) * width * 2;
  const int product = GLOBAL_ID(2);
  const int left = load_index(pairs, 2 * product) * size.x;
  const int right = load_index(pairs, 2 * product + 1);
  const int subgroup = int(gl_SubgroupID);
  const int own_row = (subgroup >> 1) * ROWS * MATRIX_ROWS;
  const int own_column = (subgroup & 1) * SLICES * MATRIX_COLUMNS;

#define MATRIX(type, rows, columns, use) coopmat<type, gl_ScopeSubgroup, rows, columns, use>
#define SUMS MATRIX(float, MATRIX_ROWS, MATRIX_COLUMNS, gl_MatrixUseAccumulator)
  SUMS sums[ROWS * SLICES];
  EACH(sum, ROWS * SLICES) sums[sum] = SUMS(0.0);
  for (int start = 0; start < size.y; start += DEPTH) {
    BARRIER();
    for (int at = LOCAL_ID(0); at < height * (DEPTH / 2); at += LOCAL_SIZE(0)) {
      const int row = at / (DEPTH / 2), pair = at % (DEPTH / 2), depth = start + 2 * pair;
      const int index = (left + min(first_row + row, size.x - 1)) * size.y + depth;
      vec4 bits = ZERO;
      if (depth < size.y) bits.xy = load_operand(source, index).xy;
      if (depth + 1 < size.y) bits.zw = load_operand(source, index + 1).xy;
      scratch[row * LEFT_PITCH + pair] = bits;
    }
    for (int at = LOCAL_ID(0); at < DEPTH * 4 * width; at += LOCAL_SIZE(0)) {
      const int line = at / width, pair = at % width;
      const int slice = min(first_slice + 2 * pair, slices_of(size.z) * 4 - 2);
      const int index = panel_offset(right, slice, size.z, size.y) + (start * 4 + line) * LINE_STEP;
      scratch[right_start + line * right_pitch + pair] =
          start + (line >> 2) < size.y ? load_float(weights, index >> 1) : ZERO;
    }
    BARRIER();
    EACH(step, DEPTH * 4 / MATRIX_DEPTH) {
      MATRIX(float16_t, MATRIX_ROWS, MATRIX_DEPTH, gl_MatrixUseA) inputs[ROWS];
      EACH(row, ROWS) {
        coopMatLoad(inputs[row], scratch,
                    (own_row + row * MATRIX_ROWS) * LEFT_PITCH + step * MATRIX_DEPTH / 8, LEFT_PITCH,
                    gl_CooperativeMatrixLayoutRowMajor);
      }
      EACH(column, SLICES) {
        MATRIX(float16_t, MATRIX_DEPTH, MATRIX_COLUMNS, gl_MatrixUseB) block;
        coopMatLoad(block, scratch,
                    right_start + step * MATRIX_DEPTH * right_pitch +
                        (own_column + column * MATRIX_COLUMNS) / 8,
                    right_pitch, gl_CooperativeMatrixLayoutRowMajor);
        EACH(row, ROWS) SUM(row, column) = coopMatMulAdd(inputs[row], block, SUM(row, column));
      }
    }
  }

  const int pitch = SLICES * MATRIX_COLUMNS / 4, band = MATRIX_ROWS * pitch;
  EACH(row, ROWS) {
    BARRIER();
    EACH(column, SLICES) {
      coopMatStore(SUM(row, column), scratch, subgroup * band + column * MATRIX_COLUMNS / 4, pitch,
                   gl_CooperativeMatrixLayoutRowMajor);
    }
    BARRIER();
    KEEP_ROLLED for (int at = SUBGROUP_LANE; at < band; at += SUBGROUP) {
      const int line = first_row + own_row + row * MATRIX_ROWS + at / pitch;
      const int slice = first_slice + own_column / 4 + at % pitch;
      if (line < size.x && slice < size.z) {
        finish(scratch[subgroup * band + at], product * size.x + line, slice, COMMON_ARGUMENTS);
      }
    }
  }
}
#endif
