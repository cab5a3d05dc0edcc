// Ops that change the type of elements without quantisation.
//
// CAST goes through float32, float64 or int64, a chunk at a time, so that the number of loops grows
// with the types and not with their pairs. CAST and DENSIFY often unpack weights, so their result
// for a constant is computed once and kept.

#include <algorithm>
#include <cmath>

#include "runtime/c/views/sparse_tensor.h"
#include "runtime/kernels/arrays/converter.h"
#include "runtime/kernels/arrays/elements.h"
#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"

namespace gearbox::kernels {
namespace {

// The type through which a cast goes: one that holds every value of `from`, or the target itself.
TfLiteType Intermediate(TfLiteType from, TfLiteType to) {
  if (from == to || from == kTfLiteFloat64) return from;
  const bool is_integer = kIntegerTypes.contains(from) || from == kTfLiteBool;
  return is_integer && to != kTfLiteFloat32 ? kTfLiteInt64 : kTfLiteFloat32;
}

class CastKernel : public Kernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    return CheckType("the output", op.output(), kConvertibleTypes | kPackedTypes);
  }

  absl::Status Prepare(Op& op) override { return op.SetOutputShape(op.input(0).shape()); }

  absl::Status Invoke(Op& op) override {
    ElementReader input;
    ElementWriter output;
    GEARBOX_RETURN_IF_ERROR(input.Open(op.input(0)));
    GEARBOX_RETURN_IF_ERROR(output.Open(op.output()));
    const TfLiteType from = UnpackedType(op.input(0).type());
    const TfLiteType to = UnpackedType(op.output().type());
    const Converter reader = Converter::Cast(from, Intermediate(from, to));
    const Converter writer = Converter::Cast(Intermediate(from, to), to);
    Chunk buffer;
    ForEachChunk(op.output().elements(), [&](int64_t first, int64_t count) {
      writer.Run(reader.Read(input.data(), first, count, buffer), 0, output.data(), first, count);
    });
    return output.Close();
  }
};

class BitcastKernel : public Kernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    return CheckType("the output", op.output(), kPlainTypes);
  }

  absl::Status Prepare(Op& op) override {
    const int from = ElementWidth(op.input(0).type());
    const int to = ElementWidth(op.output().type());
    Shape shape = op.input(0).shape();
    if (from > to) {
      shape.Append(from / to);
    } else if (from < to) {
      if (shape.last() != to / from) {
        return Invalid("the input has shape ", shape, ", but its last dimension must be ",
                       to / from);
      }
      shape = RemoveDim(shape, shape.rank() - 1);
    }
    return op.SetOutputShape(shape);
  }

  absl::Status Invoke(Op& op) override {
    const TensorView input = op.input(0);
    std::copy_n(input.data<char>(), BytesFor(input.type(), input.elements()),
                op.output().data<char>());
    return absl::OkStatus();
  }
};

class DensifyKernel : public Kernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    if (!op.input(0).is_sparse()) return Invalid("the input is not sparse");
    return RequireOutputType(op, op.input(0).type());
  }

  absl::Status Prepare(Op& op) override { return op.SetOutputShape(op.input(0).shape()); }

  absl::Status Invoke(Op& op) override {
    Densify(op.input(0), op.output().data<void>());
    return absl::OkStatus();
  }
};

double RealPart(double re, double /*im*/) { return re; }
double ImaginaryPart(double /*re*/, double im) { return im; }
double Magnitude(double re, double im) { return std::hypot(re, im); }

template <double (*kPart)(double re, double im)>
class ComplexPartKernel : public Kernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    const bool is_wide = op.input(0).type() == kTfLiteComplex128;
    return RequireOutputType(op, is_wide ? kTfLiteFloat64 : kTfLiteFloat32);
  }

  absl::Status Prepare(Op& op) override { return op.SetOutputShape(op.input(0).shape()); }

  absl::Status Invoke(Op& op) override {
    if (op.output().type() == kTfLiteFloat64) {
      Extract(op.input(0).data<double>(), op.output().data<double>(), op.output().elements());
    } else {
      Extract(op.input(0).data<float>(), op.output().data<float>(), op.output().elements());
    }
    return absl::OkStatus();
  }

 private:
  template <typename T>
  static void Extract(const T* pairs, T* parts, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      parts[i] = static_cast<T>(kPart(pairs[2 * i], pairs[2 * i + 1]));
    }
  }
};

constexpr Signature kComplex = Signature().Types({kTfLiteComplex64, kTfLiteComplex128});
constexpr Signature kUnpacks = Signature().With(Signature::kKeepsConstantResult);

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(CAST, kUnpacks.Types(kConvertibleTypes | kPackedTypes), CastKernel)
GEARBOX_KERNEL(BITCAST, Signature().Types(kPlainTypes), BitcastKernel)
GEARBOX_KERNEL(DENSIFY, kUnpacks.Types(kPlainTypes).With(Signature::kSparseInputs), DensifyKernel)
GEARBOX_KERNEL(REAL, kComplex, ComplexPartKernel<RealPart>)
GEARBOX_KERNEL(IMAG, kComplex, ComplexPartKernel<ImaginaryPart>)
GEARBOX_KERNEL(COMPLEX_ABS, kComplex, ComplexPartKernel<Magnitude>)
