// How an entry point starts: in the standard floating-point mode, with its structs at today's size
// whichever release's headers the caller was compiled with.
#pragma once

#include <cstring>

#include "api/checks.h"
#include "api/released_sizes.h"
#include "dispatch/context.h"
#include "dispatch/float_mode.h"

namespace lw {

// Copies a descriptor of a released size to `whole`, and fills the rest with zeros. A longer one,
// from later headers, will do if it sets no later field.
lw_status widen_descriptor(const char* name, const void* given, size_t size,
                           std::span<const size_t> released_sizes, std::span<std::byte> whole);

// A released size, or at least today's.
lw_status check_struct_size(const char* name, size_t size, std::span<const size_t> released_sizes,
                            size_t whole_size);

// It must last to the end of the call. A call that has no descriptor takes an Entry<>.
template <class Desc = size_t>
class Entry {
 public:
  // Checking arguments and weighing costs could trap or round differently in the caller's mode.
  Entry() : mode_(false) {}

  // May point `desc` at a copy.
  lw_status read(const char* name, const Desc*& desc) {
    LW_REQUIRE(desc != nullptr, "%s is null", name);
    const size_t size = desc->struct_size;
    if (size == sizeof(Desc)) [[likely]]
      return LW_OK;
    LW_TRY(widen_descriptor(name, desc, size, kReleasedSizes<Desc>,
                            std::as_writable_bytes(std::span(&whole_, 1))));
    whole_.struct_size = sizeof whole_;
    desc = &whole_;
    return LW_OK;
  }

  lw_status read(const lw_context*& context, const char* name, const Desc*& desc) {
    LW_TRY(read(name, desc));
    return resolve(context);
  }

 private:
  FloatMode mode_;
  Desc whole_;
};

// A struct that the library fills in. The caller's gets as much of it as it has room for.
template <class Struct>
class Result {
 public:
  lw_status open(const char* name, Struct* target) {
    LW_REQUIRE(target != nullptr, "%s is null", name);
    target_ = target;
    return check_struct_size(name, target->struct_size, kReleasedSizes<Struct>, sizeof(Struct));
  }

  Struct* operator->() { return &whole_; }
  Struct& operator*() { return whole_; }

  lw_status commit() {
    whole_.struct_size = target_->struct_size;
    std::memcpy(target_, &whole_, std::min(whole_.struct_size, sizeof whole_));
    return LW_OK;
  }

 private:
  Struct* target_ = nullptr;
  Struct whole_ = {};
};

}  // namespace lw
