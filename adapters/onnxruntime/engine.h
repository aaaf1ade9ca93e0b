// ONNX Runtime's API, through the table that the engine hands over. Nothing of it is linked.
#pragma once

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <lanewise/lanewise.hpp>

#include "adapters/onnxruntime/graph.h"

namespace lanewise::onnx {

inline Type type_of(ONNXTensorElementDataType type) {
  switch (type) {
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT: return Type::kFloat;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16: return Type::kHalf;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64: return Type::kInt64;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32: return Type::kInt32;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8: return Type::kInt8;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8: return Type::kUint8;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL: return Type::kBool;
    default: return Type::kOther;
  }
}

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
