// Every CPU kernel, one to a row. The includer defines:
//
//   GEARBOX_BUILTIN_OP(name, highest version)
//   GEARBOX_CUSTOM_OP(name, the name that models use)
//
// `name` is the one given to GEARBOX_KERNEL.

// control/

// linear/

// recurrent/

// vision/

// math/

// reduce/

// movement/

// indexing/

