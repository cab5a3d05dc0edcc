// The program in which libgearbox.so tries candidates.

#include <stdio.h>

#include "bindings/c/gearbox.h"

int main(int argc, char** argv) {
  GearboxServeValidationIfAsked(argc, argv);
  fputs("Gearbox starts this program itself. Keep it beside libgearbox.so.\n", stderr);
  return 2;
}
