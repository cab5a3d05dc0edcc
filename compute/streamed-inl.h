// Products of many rows with weights that are not packed.
//
// The two sides trade places. The activations are packed, with one row in each lane, and it is the
// weights that are broadcast. A broadcast can come from anywhere, so the weights are read where the
// model stores them, and a tile does the same loads and multiplications as one of gemm-inl.h. Its
// sums come out transposed, and are turned back a square at a time. While a tile is computed, the
// weights of the next are fetched.

template <typename T>
HWY_INLINE auto BroadcastStep(const T* from) {
  int32_t step;
  std::memcpy(&step, from, sizeof(step));
  return hn::BitCast(hn::ScalableTag<T>(), hn::Set(kI32, step));
}

// A tile's columns. `weights` has them `pitch` apart, and `sums` a panel's width apart.
template <class Dots>
struct StreamedTile {
  const void* panel;
  const typename Dots::Lane* weights;
  ptrdiff_t pitch;
  const float* block_scales;
  float* sums;
  const char* next;     // What to prefetch,
  ptrdiff_t next_rate;  // and how many bytes of it in each step.
};

// Takes `block` elements of depth, and moves the last three arguments past them.
template <class Dots, int kColumns, int kVectors, class Lane, class Left>
HWY_INLINE void AddStreamedSteps([[maybe_unused]] const StreamedProduct& product,
                                 const StreamedTile<Dots>& tile, int block,
                                 typename Dots::Sum* sums, const Lane*& weights, const Left*& panel,
                                 ptrdiff_t& fetched) {
  constexpr int kStep = 4 / sizeof(Left);
#if GEARBOX_NEON64
  if constexpr (!std::is_void_v<typename Dots::Steps>) {
    const hn::ScalableTag<Left> tag;
    const uint8_t* columns[kColumns];
    HWY_UNROLL(8)
    for (int column = 0; column < kColumns; ++column)
      columns[column] = reinterpret_cast<const uint8_t*>(weights + column * tile.pitch);
    weights += block;
    const ptrdiff_t bytes = block * ptrdiff_t{sizeof(Lane)};
    if constexpr (sizeof(Lane) == 1) {
      if (product.has_wide_steps) {
        WideTile<WideByteSteps, kColumns, kVectors, Ints> wide(sums);
        HWY_UNROLL(1)
        for (ptrdiff_t at = 0; at < bytes; at += 8, panel += 2 * kVectors * 16) {
          Prefetch</*kLevel=*/2>(tile.next, fetched += 2 * tile.next_rate);
          wide.Add(columns, at, [&](int v, int half) HWY_ATTR {
            return LoadInPlace(tag, panel + (half * kVectors + v) * 16);
          });
        }
        return wide.Get(sums);
      }
    }
    const auto next = [&](int /*vector*/) HWY_ATTR {
      return LoadInPlace(tag, std::exchange(panel, panel + kLanes * kStep));
    };
    ptrdiff_t at = 0;
    HWY_UNROLL(1)
    for (; at + 16 <= bytes; at += 16) {
      Prefetch</*kLevel=*/2>(tile.next, fetched += 4 * tile.next_rate);
      AddSteps<typename Dots::Steps, 16, kColumns, kVectors>(sums, columns, at, next);
    }
    HWY_UNROLL(1)
    for (; at < bytes; at += 4)
      AddSteps<typename Dots::Steps, 4, kColumns, kVectors>(sums, columns, at, next);
    return;
  }
#endif
  HWY_UNROLL(1)
  for (const auto* end = weights + block; weights != end; weights += kStep) {
    Prefetch</*kLevel=*/2>(tile.next, fetched += tile.next_rate);
    hn::Vec<hn::ScalableTag<Left>> rows[kVectors];
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v, panel += kLanes * kStep) {
      rows[v] = hn::Load(hn::ScalableTag<Left>(), panel);
    }
    HWY_UNROLL(8)
    for (int column = 0; column < kColumns; ++column) {
      const auto step = BroadcastStep(weights + column * tile.pitch);
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) {
        sums[column * kVectors + v] = Dots::Add(sums[column * kVectors + v], rows[v], step);
      }
    }
  }
}

template <class Dots, int kVectors>
HWY_NOINLINE void MultiplyStreamedTile(const StreamedProduct& product,
                                       const StreamedTile<Dots> tile) {
  using Left = typename Dots::Left;
  using Sum = typename Dots::Sum;
  constexpr int kColumns = TileRows(kVectors);
  const int depth = product.weights.depth;
  const int block = product.weights.block > 0 ? product.weights.block : depth;
  const int blocks = depth / block;
  const auto* panel = static_cast<const Left*>(tile.panel);
  const auto* weights = tile.weights;
  ptrdiff_t fetched = 0;
  for (int index = 0; index < blocks; ++index) {
    Sum sums[kColumns * kVectors];
    HWY_UNROLL(24)
    for (Sum& sum : sums) sum = hn::Zero(hn::DFromV<Sum>());
    AddStreamedSteps<Dots, kColumns, kVectors>(product, tile, block, sums, weights, panel, fetched);
    if (std::is_same_v<Dots, FloatDots> || tile.block_scales == nullptr) {
      HWY_UNROLL(24)
      for (int i = 0; i < kColumns * kVectors; ++i) {
        StoreFloats(AsFloats(sums[i]), tile.sums + i * kLanes);
      }
      return;
    }
    // The registers are full, so the sums over blocks stay in the cache.
    const float* before = index == 0 ? nullptr : tile.sums;
    HWY_UNROLL(24)
    for (int i = 0; i < kColumns * kVectors; ++i) {
      const Floats scale = Splat(tile.block_scales[i / kVectors * blocks + index]);
      StoreFloats(hn::MulAdd(AsFloats(sums[i]), scale,
                             before ? LoadFloats(before + i * kLanes) : hn::Zero(kF32)),
                  tile.sums + i * kLanes);
    }
  }
}

template <class Dots, class Weights>
void SumStreamed(const StreamedProduct& product) {
  using Lane = typename Dots::Lane;
  constexpr bool kIsInPlace = Weights::kBits == 8 * sizeof(Lane);
  constexpr auto kMultiply =
      std::array{MultiplyStreamedTile<Dots, 1>, MultiplyStreamedTile<Dots, 2>,
                 MultiplyStreamedTile<Dots, HWY_MIN(3, UsualPanel(kLanes))>,
                 MultiplyStreamedTile<Dots, UsualPanel(kLanes)>};
  const Matrix& matrix = product.weights;
  const int vectors = VectorsFor(product.rows, kLanes);
  const int columns = TileRows(vectors);
  const ptrdiff_t pitch = BytesOf(matrix.type, matrix.depth);
  const auto steps = static_cast<ptrdiff_t>(matrix.depth * sizeof(Lane) / 4);
  const ptrdiff_t share = columns * pitch / product.panels;  // Of the next tile's weights.
  const ptrdiff_t rate = (share + steps - 1) / steps;
  auto* unpacked = static_cast<Lane*>(product.unpacked);
  for (int done = 0; done < product.columns; done += columns) {
    const ptrdiff_t first = HWY_MIN(done, product.columns - columns);
    const char* stored = static_cast<const char*>(matrix.data) + first * pitch;
    if constexpr (!kIsInPlace) {
      Weights::Unpack(stored, columns * pitch / Weights::kUnitBytes, unpacked);
    }
    for (int panel = 0; panel < product.panels; ++panel) {
      kMultiply[vectors - 1](
          product, {static_cast<const char*>(product.panel) + panel * steps * vectors * kLanes * 4,
                    kIsInPlace ? reinterpret_cast<const Lane*>(stored) : unpacked, matrix.depth,
                    matrix.block > 0 ? static_cast<const float*>(matrix.block_scales) +
                                           first * (matrix.depth / matrix.block)
                                     : nullptr,
                    product.sums + panel * product.sums_stride + first * vectors * kLanes,
                    stored + columns * pitch + panel * share, rate});
    }
  }
}

template <class IntegerDots>
void SumStreamed(const StreamedProduct& product) {
  const auto sum = [&product](auto dots) HWY_ATTR {
    using Dots = decltype(dots);
    VisitWeights<Dots>(product.weights.type, [&product](auto weights) HWY_ATTR {
      SumStreamed<Dots, decltype(weights)>(product);
    });
  };
  product.left == Encoding::kFloat32 ? sum(FloatDots()) : sum(IntegerDots());
}

#if GEARBOX_NEON64
// Two vectors with one step of four rows become two with both steps of two rows.
void WidenSteps(float* vectors, int steps, ptrdiff_t stride) {
  for (; steps > 0; steps -= 2, vectors += 2 * stride) {
    const Floats first = LoadFloats(vectors);
    const Floats second = LoadFloats(vectors + stride);
    StoreFloats(hn::InterleaveLower(kF32, first, second), vectors);
    StoreFloats(hn::InterleaveUpper(kF32, first, second), vectors + stride);
  }
}
#endif

void FinishStreamed(const StreamedProduct& shared) {
  const StreamedProduct product = shared;
  const int width = VectorsFor(product.rows, kLanes) * kLanes;
  // As StoredWeights::kFactor.
  const float factor =
      product.left == Encoding::kInt8 ? 1.0F / (256 >> BitsOf(product.weights.type)) : 1;
  const bool is_quantized = product.left != Encoding::kFloat32;
  const float* scales = product.weights.scales;
  for (int row = 0; row < product.rows; row += kLanes) {
    float steps[kLanes];
    float zero_points[kLanes];
    StoreFloats(is_quantized ? LoadFloats(product.steps + row) : Splat(1), steps);
    StoreFloats(is_quantized ? hn::Sub(LoadFloats(product.zero_points + row), Splat(kProductFlip))
                             : Splat(0),
                zero_points);
    ForEachVector(product.columns, [&](int64_t first) HWY_ATTR {
      Floats square[kLanes];
      HWY_UNROLL(16)
      for (int i = 0; i < kLanes; ++i)
        square[i] = LoadFloats(product.sums + (first + i) * width + row);
      TransposeSquare(square);
      // The branches stand outside the loops, so that each loop is one run of instructions.
      if (product.weight_sums != nullptr) {
        const Floats weight_sums = LoadFloats(product.weight_sums + first);
        HWY_UNROLL(16)
        for (int i = 0; i < kLanes; ++i) {
          square[i] =
              hn::MulSub(square[i], Splat(factor), hn::Mul(Splat(zero_points[i]), weight_sums));
        }
      }
      if (is_quantized || scales != nullptr) {
        const Floats by_column = scales ? LoadFloats(scales + first) : Splat(1);
        HWY_UNROLL(16)
        for (int i = 0; i < kLanes; ++i)
          square[i] = hn::Mul(square[i], hn::Mul(Splat(steps[i]), by_column));
      }
      if (product.bias != nullptr) {
        const Floats bias = LoadFloats(product.bias + first);
        HWY_UNROLL(16)
        for (Floats& values : square) values = hn::Add(values, bias);
      }
      LimitAll<kLanes>(square, product.limits);
      HWY_UNROLL(16)
      for (int i = 0; i < kLanes; ++i) {
        if (row + i == product.rows) break;
        StoreFloats(square[i], product.out + (row + i) * product.out_stride + first);
      }
    });
  }
}
