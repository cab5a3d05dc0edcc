// Abseil's headers include <iostream>, which has each source file set up std::cout and its kin
// before main(), and so links every locale facet. The library uses none of those streams, so these
// take the place of that set-up. tests/install checks that the streams are indeed not linked.

void SetUpStandardStreams(void* self) __asm__("_ZNSt8ios_base4InitC1Ev");
void TearDownStandardStreams(void* self) __asm__("_ZNSt8ios_base4InitD1Ev");

void SetUpStandardStreams(void* self) { (void)self; }

void TearDownStandardStreams(void* self) { (void)self; }
