/* What libtensorflowlite_c.so exports. */
{
  global:
    TfLite*;
    GearboxInterpreter*;
    gearbox_litert_*;
  local:
    *;
};
