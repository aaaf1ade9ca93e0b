// What the option precision=int16 does to a program whose layers are not yet packed.
#pragma once

#include "adapters/onnxruntime/program.h"

namespace lanewise::onnx {

void use_int16(Program& program);

}  // namespace lanewise::onnx
