#include <windows.h>
// After windows.h, whose types it needs.
#include <psapi.h>

#include <algorithm>
#include <vector>

#include "base/shared_library.h"

namespace gearbox {
namespace {

// Empty if `text` is not UTF-8.
std::wstring Widen(const std::string& text) {
  std::wstring wide(text.size(), L'\0');
  wide.resize(MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text.data(),
                                  static_cast<int>(text.size()), wide.data(),
                                  static_cast<int>(wide.size())));
  return wide;
}

std::string Narrow(const std::wstring& wide) {
  std::string text(wide.size() * 3, '\0');
  text.resize(WideCharToMultiByte(CP_UTF8, 0, wide.data(), static_cast<int>(wide.size()),
                                  text.data(), static_cast<int>(text.size()), nullptr, nullptr));
  return text;
}

std::wstring FullPath(const std::wstring& path) {
  std::wstring full(GetFullPathNameW(path.c_str(), 0, nullptr, nullptr), L'\0');
  full.resize(
      GetFullPathNameW(path.c_str(), static_cast<DWORD>(full.size()), full.data(), nullptr));
  return full.empty() ? path : full;
}

std::string DescribeError(DWORD code) {
  std::wstring text(512, L'\0');
  text.resize(FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, nullptr,
                             code, 0, text.data(), static_cast<DWORD>(text.size()), nullptr));
  text.erase(text.find_last_not_of(L".\r\n ") + 1);
  return Narrow(text) + " (error " + std::to_string(code) + ")";
}

// Without the dialogue box that Windows shows for a damaged library. Null leaves the cause in
// `code`.
HMODULE LoadQuietly(const std::wstring& path, DWORD flags, DWORD& code) {
  DWORD previous_mode = 0;
  SetThreadErrorMode(SEM_FAILCRITICALERRORS | SEM_NOOPENFILEERRORBOX, &previous_mode);
  HMODULE module = LoadLibraryExW(path.c_str(), nullptr, flags);
  code = GetLastError();
  SetThreadErrorMode(previous_mode, nullptr);
  return module;
}

void* ExportOf(HMODULE module, const char* symbol) {
  return reinterpret_cast<void*>(GetProcAddress(module, symbol));
}

}  // namespace

std::unique_ptr<SharedLibrary> SharedLibrary::Open(const std::string& path, std::string& error) {
  std::wstring wide = Widen(path);
  if (wide.empty() || path.find('\0') != std::string::npos) {
    error = "the name of a library must be UTF-8 text, and not empty";
    return nullptr;
  }
  // With a full path, the library's own folder is searched for its dependencies.
  const bool has_folder = path.find_first_of("/\\") != std::string::npos;
  if (has_folder) wide = FullPath(wide);
  DWORD code = 0;
  if (HMODULE module = LoadQuietly(wide, has_folder ? LOAD_WITH_ALTERED_SEARCH_PATH : 0, code)) {
    HMODULE pinned = nullptr;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                       reinterpret_cast<LPCWSTR>(module), &pinned);
    return std::unique_ptr<SharedLibrary>(new SharedLibrary(module));
  }
  error = path + ": " + DescribeError(code);
  if (code == ERROR_MOD_NOT_FOUND && GetFileAttributesW(wide.c_str()) != INVALID_FILE_ATTRIBUTES) {
    error += "; the file exists, so a DLL that it needs is missing";
  }
  return nullptr;
}

std::string SharedLibrary::PathFromEnvironment(const char* variable) {
  constexpr DWORD kLongestValue = 32767;
  std::wstring value(kLongestValue, L'\0');
  value.resize(GetEnvironmentVariableW(Widen(variable).c_str(), value.data(), kLongestValue));
  return Narrow(value);
}

SharedLibrary::~SharedLibrary() { FreeLibrary(static_cast<HMODULE>(handle_)); }

void* SharedLibrary::Address(const char* symbol) const {
  return ExportOf(static_cast<HMODULE>(handle_), symbol);
}

void* SharedLibrary::AddressInProcess(const char* symbol) {
  DWORD bytes = 0;
  K32EnumProcessModules(GetCurrentProcess(), nullptr, 0, &bytes);
  std::vector<HMODULE> modules(bytes / sizeof(HMODULE));
  if (K32EnumProcessModules(GetCurrentProcess(), modules.data(), bytes, &bytes) == 0)
    return nullptr;
  modules.resize(std::min<size_t>(modules.size(), bytes / sizeof(HMODULE)));
  for (HMODULE module : modules) {
    if (void* address = ExportOf(module, symbol)) return address;
  }
  return nullptr;
}

}  // namespace gearbox
