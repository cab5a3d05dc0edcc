// Loads the DLL that PRELOAD names, if any, and then looks for Flex. Prints what it finds.

#include <cstdio>
#include <string>

#include "base/shared_library.h"
#include "runtime/flex_search.h"

int main() {
  using gearbox::SharedLibrary;
  std::string error;
  if (const std::string path = SharedLibrary::PathFromEnvironment("PRELOAD"); !path.empty()) {
    auto library = SharedLibrary::Open(path, error);
    auto* answer = library == nullptr ? nullptr : library->Find<int()>("AnswerOfHelper");
    library.reset();  // The code must stay.
    if (answer != nullptr) std::printf("answer: %d\n", answer());
    if (!error.empty()) std::printf("preload: %s\n", error.c_str());
  }
  const tflite::TfLiteDelegatePtr delegate = gearbox::flex::FindDelegate(error);
  std::printf("flex: %s\n", delegate ? static_cast<const char*>(delegate->data_) : error.c_str());
  return 0;
}
