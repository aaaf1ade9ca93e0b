// ONNX Runtime's API, through the table that the engine hands over. Nothing of it is linked.
#pragma once

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <lanewise/lanewise.hpp>

#include "adapters/onnxruntime/graph.h"

namespace lanewise::onnx {

// Runs `work`, and turns whatever it throws into a status for the engine.
template <class Work>
OrtStatus* guarded(Work work) noexcept {
  const auto status = [](OrtErrorCode code, const char* message) {
    return Ort::GetApi().CreateStatus(code, message);
  };
  try {
    work();
    return nullptr;
  } catch (const Ort::Exception& error) {
    return status(error.GetOrtErrorCode(), error.what());
  } catch (const std::invalid_argument& error) {
    return status(ORT_INVALID_ARGUMENT, error.what());
  } catch (const std::bad_alloc&) {
    return status(ORT_FAIL, "Lanewise ran out of memory");
  } catch (const std::exception& error) {
    return status(ORT_FAIL, error.what());
  }
}

}  // namespace lanewise::onnx
