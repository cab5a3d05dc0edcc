// The main() of programs that gearbox_validation_child builds.

#include <cstdio>

#include "acceleration/validation/child.h"

#ifdef GEARBOX_ADD_OPS
void GEARBOX_ADD_OPS(tflite::MutableOpResolver& resolver);
#else
#define GEARBOX_ADD_OPS nullptr
#endif

int main(int argc, char** argv) {
  gearbox::ServeValidationIfAsked(argc, argv, GEARBOX_ADD_OPS);
  std::fputs("Gearbox starts this program itself. Name it in ValidationOptions::child_program.\n",
             stderr);
  return 2;
}
