// Fails the calls that meet NaN or infinity.
#pragma once

#include <lanewise/diagnostics.h>

#include "api/diagnostics/call.h"
#include "api/diagnostics/observer.h"

struct lw_finite_check final : lw::Observer {
 public:
  // `prints` is for a program that may never show the error: the first goes to stderr too.
  lw_status set_up(const char* dump_directory, bool prints);

 private:
  lw_status before(const lw::Call& call) override;
  lw_status after(const lw::Call& call, const lw_trace_event& event) override;
  bool hears_failed_calls() const override {
    return !has_failed_ && (prints_ || *dump_directory_ != '\0');
  }
  bool examines_tensors() const override { return true; }
  lw_status inspect(const lw::Call& call, const lw::TensorView& tensor);

  char dump_directory_[400] = "";  // It must fit in a message.
  bool prints_ = false;
  bool has_failed_ = false;
};
