/* Nothing else, so that the host's XNNPACK, Abseil and C++ library never meet ours. */
{
  global:
    TFL_TheStableDelegate;
    tflite_plugin_create_delegate;
    tflite_plugin_destroy_delegate;
  local:
    *;
};
