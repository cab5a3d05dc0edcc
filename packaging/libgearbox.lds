/* The symbols that libgearbox.so exports: those that the installed headers declare. */
{
  global:
    TfLite*;
    /* What the inline code of absl::Status calls. Mangled, so as not to match return types. */
    _ZN4absl*;
    _ZNK4absl*;
    _ZT[ISV]N4absl*;
    extern "C++" {
      tflite::*;
      typeinfo?*for?tflite::*;
      vtable?for?tflite::*;

      gearbox::AcknowledgeEvents*;
      gearbox::CreateDelegate*;
      gearbox::Entry::*;
      gearbox::ErrorCollector::*;
      typeinfo?*for?gearbox::ErrorCollector;
      vtable?for?gearbox::ErrorCollector;
      gearbox::ExportEvents*;
      gearbox::OutcomeName*;
      gearbox::ParseJsonSettings*;
      gearbox::ParseSettingsType*;
      gearbox::PluginNameFor*;
      gearbox::PluginRegistry::*;
      gearbox::RegisterExternalDelegatePlugin*;
      gearbox::RegisterGpuPlugin*;
      gearbox::RegisterStableDelegate*;
      gearbox::RegisterJsonDatabaseReader*;
      gearbox::RegisterXnnpackPlugin*;
      gearbox::Runner::*;
      gearbox::ServeValidationIfAsked*;
      gearbox::Settings::*;
    };
  local:
    *;
};
