// An interpreter for a list of elementwise ops on a few short rows. There are no tails to handle,
// since operands are padded, so an op costs one indirect jump beside its arithmetic. Results pass
// through the first-level cache, and the processor overlaps ops that do not depend on each other.

constexpr int kRowOpBytes = kLanes * sizeof(float);

HWY_INLINE Floats FloatsAt(const char* bytes) {
  return LoadFloats(reinterpret_cast<const float*>(bytes));
}

// Calls visit(out, a, b) with the start of each row.
template <class Visit>
HWY_INLINE void ForEachRowOf(const RowOp& op, const Visit& visit) {
  const int rows = op.rows;
  HWY_UNROLL(1)
  for (ptrdiff_t row = 0; row < rows; ++row) {
    visit(op.data[0] + row * op.strides[0], op.data[1] + row * op.strides[1],
          op.data[2] + row * op.strides[2]);
  }
}

// Stores compute(a, b, offset) for each vector.
template <class Compute>
HWY_INLINE void MapRowsOf(const RowOp& op, const Compute& compute) {
  const ptrdiff_t bytes = op.row_bytes;
  ForEachRowOf(op, [&](char* out, const char* a, const char* b) HWY_ATTR {
    ptrdiff_t at = 0;
    HWY_UNROLL(1)
    do {
      StoreFloats(compute(a, b, at), reinterpret_cast<float*>(out + at));
    } while ((at += kRowOpBytes) < bytes);
  });
}

template <class Function>
HWY_INLINE void MapFloatsOf(const RowOp& op, const Function& function) {
  MapRowsOf(op, [&](const char* a, const char* b, ptrdiff_t at)
                    HWY_ATTR { return function(FloatsAt(a + at), FloatsAt(b + at)); });
}

// The two are the same or apart.
HWY_INLINE void CopyRowBytes(const char* from, int bytes, char* to) {
  if (bytes < kRowOpBytes) return static_cast<void>(std::memmove(to, from, bytes));
  const hn::ScalableTag<uint8_t> tag;
  ForEachVector<kRowOpBytes>(bytes, [=](int64_t at) HWY_ATTR {
    hn::StoreU(hn::LoadU(tag, reinterpret_cast<const uint8_t*>(from) + at), tag,
               reinterpret_cast<uint8_t*>(to) + at);
  });
}

const RowOp* RunRowOps(const RowOp* op) {
  for (;; ++op) {
    switch (op->kind) {
      case RowOp::kAdd:
        MapFloatsOf(*op, [](Floats a, Floats b) HWY_ATTR { return hn::Add(a, b); });
        break;
      case RowOp::kSub:
        MapFloatsOf(*op, [](Floats a, Floats b) HWY_ATTR { return hn::Sub(a, b); });
        break;
      case RowOp::kMul:
        MapFloatsOf(*op, [](Floats a, Floats b) HWY_ATTR { return hn::Mul(a, b); });
        break;
      case RowOp::kClamp:
        MapFloatsOf(*op, [limits = op->limits](Floats a, Floats /*b*/)
                             HWY_ATTR { return Limit(a, Splat(limits.min), Splat(limits.max)); });
        break;
      case RowOp::kLogistic:
        MapFloatsOf(*op, [](Floats a, Floats /*b*/) HWY_ATTR { return Logistic(a); });
        break;
      case RowOp::kTanh:
        MapFloatsOf(*op, [](Floats a, Floats /*b*/) HWY_ATTR { return Tanh(a); });
        break;
      case RowOp::kSplat:
        MapRowsOf(*op, [](const char* a, const char* /*b*/, ptrdiff_t /*at*/)
                           HWY_ATTR { return Splat(*reinterpret_cast<const float*>(a)); });
        break;
      case RowOp::kCopy:
      case RowOp::kCopyIf:
        ForEachRowOf(*op, [op](char* out, const char* a, const char* b) HWY_ATTR {
          if (op->kind == RowOp::kCopy || *b != 0) CopyRowBytes(a, op->row_bytes, out);
        });
        break;
      case RowOp::kSet:
        std::memcpy(op->data[0], &op->number, sizeof(op->number));
        break;
      default:
        return op;
    }
  }
}
