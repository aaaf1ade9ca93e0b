// Between our UTF-8 and the system's UTF-16. A failure sets the system's last error.
#pragma once

#include <span>

#include "dispatch/os/files.h"

namespace lw {

bool to_wide(const char* text, std::span<wchar_t> wide);
bool to_utf8(const wchar_t* wide, std::span<char> text);

class WidePath {
 public:
  // Makes it absolute, in the \\?\ form that is not limited to 260 characters.
  bool assign(const char* path);

  wchar_t* data() { return start_; }

 private:
  wchar_t room_[kMaxPathBytes];
  wchar_t* start_ = room_;
};

}  // namespace lw
