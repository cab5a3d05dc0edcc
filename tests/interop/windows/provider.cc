// A DLL whose Flex delegate holds the text NAME, or that gives none if NAME is empty.

#include "runtime/c/delegate_ptr.h"

#ifdef NEEDS_HELPER
extern "C" __declspec(dllimport) int Answer();
extern "C" __declspec(dllexport) int AnswerOfHelper() { return Answer(); }
#else
extern "C" __declspec(dllexport) int Answer() { return 42; }
#endif

#ifdef NAME
extern "C" __declspec(dllexport) tflite::TfLiteDelegatePtr TF_AcquireFlexDelegate() {
  static char name[] = NAME;
  return {name[0] == '\0' ? nullptr : new TfLiteDelegate{name},
          [](TfLiteDelegate* delegate) { delete delegate; }};
}
#endif
