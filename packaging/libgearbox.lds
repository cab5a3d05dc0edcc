/* What libgearbox.so exports: the functions that the installed headers declare, and that are not
   inline. tests/install/exported_symbols.txt pins them. */
{
  global:
    Gearbox*;
    TfLite*;
    extern "C++" {
      gearbox::AcknowledgeEvents*;
      gearbox::CreateDelegate*;
      gearbox::EnableValidation*;
      gearbox::Entry::*;
      gearbox::ErrorCollector::*;
      gearbox::ExportEvents*;
      gearbox::LoadJsonSettings*;
      gearbox::OutcomeName*;
      gearbox::ParseJsonSettings*;
      gearbox::ParseSettingsType*;
      gearbox::PluginNameFor*;
      gearbox::PluginRegistry::*;
      gearbox::RegisterExternalDelegatePlugin*;
      gearbox::RegisterGpuPlugin*;
      gearbox::RegisterJsonDatabaseReader*;
      gearbox::RegisterStableDelegate*;
      gearbox::RegisterXnnpackPlugin*;
      gearbox::Runner::*;
      gearbox::ServeValidationIfAsked*;
      gearbox::Settings::*;
      typeinfo?for?gearbox::ErrorCollector;
      vtable?for?gearbox::ErrorCollector;

      tflite::AcquireFlexDelegate*;
      tflite::DefaultErrorReporter*;
      tflite::ErrorReporter::Report*;
      tflite::FlatBufferModel::BuildFrom*;
      tflite::FlatBufferModel::GetModel*;
      tflite::FlatBufferModel::ReadAllMetadata*;
      tflite::FlatBufferModel::bytes*;
      tflite::FlatBufferModel::?FlatBufferModel*;
      tflite::Interpreter::*;
      tflite::InterpreterBuilder::*;
      tflite::MutableOpResolver::Add*;
      tflite::MutableOpResolver::FindOp*;
      tflite::SignatureRunner::AllocateTensors*;
      tflite::SignatureRunner::Cancel*;
      tflite::SignatureRunner::Invoke*;
      tflite::SignatureRunner::Resize*;
      tflite::SignatureRunner::*put_tensor*;
      tflite::acceleration::CreateMiniBenchmark*;
      tflite::delegates::DelegatePluginRegistry::*;
      tflite::ops::*;
      typeinfo?for?tflite::MutableOpResolver;
      vtable?for?tflite::MutableOpResolver;
    };

    /* What absl::Status and StatusOr need. Mangled, and after Abseil's inline namespace. */
    _ZN4absl*[0-9]6Status[0-9C]*;
    _ZN4absl*[0-9]15status_internal9StatusRep*;
    _ZNK4absl*[0-9]15status_internal9StatusRep*;
    _ZN4absl*[0-9]17internal_statusor6Helper*;
    _ZN4absl*[0-9]17internal_statusor22ThrowBadStatusOrAccess*;
    _ZN4absl*[0-9]18StatusCodeToString*;
    _ZN4absl*[0-9]Is*ERKNS0_6StatusE;
    _ZN4absl*ErrorESt17basic_string_viewIcSt11char_traitsIcEE;
    _ZN4absl*lsERSo*Status*;
  local:
    *;
};
