// Transposition of small elements. Squares of 16 bytes a side are turned in registers. Two to four
// long rows, such as the planes of a picture, are interleaved instead.

template <typename T>
struct Transposer {
  using Tag = hn::Full128<T>;
  static constexpr int kSide = 16 / sizeof(T);

  // Each round pairs the two halves of the square, which rotates the bits of every position by one.
  static HWY_INLINE void Square(const T* in, ptrdiff_t in_stride, T* out, ptrdiff_t out_stride) {
    hn::Vec<Tag> square[kSide];
    HWY_UNROLL(16) for (int i = 0; i < kSide; ++i) square[i] = hn::LoadU(Tag(), in + i * in_stride);
    HWY_UNROLL(4)
    for (int round = 1; round < kSide; round *= 2) {
      hn::Vec<Tag> next[kSide];
      HWY_UNROLL(8)
      for (int i = 0; i < kSide / 2; ++i) {
        next[2 * i] = hn::InterleaveLower(Tag(), square[i], square[i + kSide / 2]);
        next[2 * i + 1] = hn::InterleaveUpper(Tag(), square[i], square[i + kSide / 2]);
      }
      HWY_UNROLL(16) for (int i = 0; i < kSide; ++i) square[i] = next[i];
    }
    HWY_UNROLL(16)
    for (int i = 0; i < kSide; ++i) hn::StoreU(square[i], Tag(), out + i * out_stride);
  }

  static HWY_INLINE void Interleave(const Transposition& how, const T* in, T* out) {
    ForEachVector<kSide>(how.columns, [&](int64_t at) HWY_ATTR {
      const auto row = [&](int index)
                           HWY_ATTR { return hn::LoadU(Tag(), in + index * how.in_stride + at); };
      if (how.rows == 2) return hn::StoreInterleaved2(row(0), row(1), Tag(), out + 2 * at);
      if (how.rows == 3) return hn::StoreInterleaved3(row(0), row(1), row(2), Tag(), out + 3 * at);
      hn::StoreInterleaved4(row(0), row(1), row(2), row(3), Tag(), out + 4 * at);
    });
  }

  static HWY_INLINE void Matrix(const Transposition& how, const T* in, T* out) {
    if (how.columns >= kSide && how.rows >= 2 && how.rows <= 4 && how.out_stride == how.rows) {
      return Interleave(how, in, out);
    }
    if (HWY_MIN(how.rows, how.columns) < kSide) {
      for (ptrdiff_t row = 0; row < how.rows; ++row) {
        HWY_UNROLL(1)
        for (ptrdiff_t column = 0; column < how.columns; ++column)
          out[column * how.out_stride + row] = in[row * how.in_stride + column];
      }
      return;
    }
    ForEachVector<kSide>(how.columns, [&](int64_t column) HWY_ATTR {
      ForEachVector<kSide>(how.rows, [&](int64_t row) HWY_ATTR {
        Square(in + row * how.in_stride + column, how.in_stride,
               out + column * how.out_stride + row, how.out_stride);
      });
    });
  }

  static HWY_NOINLINE void Run(const Transposition how) {
    for (ptrdiff_t matrix = 0; matrix < how.matrices; ++matrix) {
      const T* in = static_cast<const T*>(how.in) + matrix * how.in_step;
      T* out = static_cast<T*>(how.out) + matrix * how.out_step;
      if constexpr (std::is_same_v<T, float>) {
        // Whole vectors fill whole cache lines.
        if (HWY_MIN(how.rows, how.columns) >= kLanes) {
          ForEachVector(how.rows, [&](int64_t row) HWY_ATTR {
            PackVector(in + row * how.in_stride, how.in_stride, 1, kLanes, how.columns, out + row,
                       how.out_stride);
          });
          continue;
        }
      }
      Matrix(how, in, out);
    }
  }
};

[[maybe_unused]] void Transpose(const Transposition& how) {
  how.element_bytes == 4 ? Transposer<float>::Run(how) : Transposer<uint8_t>::Run(how);
}
