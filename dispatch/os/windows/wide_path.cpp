#include "dispatch/os/windows/wide_path.h"

#include <windows.h>

#include <algorithm>
#include <string_view>

namespace lw {

bool to_wide(const char* text, std::span<wchar_t> wide) {
  return MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, wide.data(),
                             static_cast<int>(wide.size())) != 0;
}

bool to_utf8(const wchar_t* wide, std::span<char> text) {
  return WideCharToMultiByte(CP_UTF8, WC_ERR_INVALID_CHARS, wide, -1, text.data(),
                             static_cast<int>(text.size()), nullptr, nullptr) != 0;
}

bool WidePath::assign(const char* path) {
  constexpr std::wstring_view kForDrives = LR"(\\?\)";
  constexpr std::wstring_view kForShares = LR"(\\?\UNC)";
  constexpr DWORD kRoom = kMaxPathBytes - kForShares.size();
  wchar_t given[kMaxPathBytes];
  if (!to_wide(path, given)) return false;
  start_ = room_ + kForShares.size();
  const DWORD length = *path == '\0' ? 0 : GetFullPathNameW(given, kRoom, start_, nullptr);
  if (length == 0 || length >= kRoom) {
    SetLastError(length == 0 ? ERROR_PATH_NOT_FOUND : ERROR_FILENAME_EXCED_RANGE);
    return false;
  }
  const std::wstring_view full(start_, length);
  if (full.starts_with(kForDrives) || full.starts_with(LR"(\\.\)")) return true;
  // \\server\share becomes \\?\UNC\server\share.
  const bool is_shared = full.starts_with(LR"(\\)");
  start_ =
      std::ranges::copy_backward(is_shared ? kForShares : kForDrives, start_ + (is_shared ? 1 : 0))
          .out;
  return true;
}

}  // namespace lw
