// Runs one of the ONNX Runtime plugin's caches without the engine, so that it can be emulated. It
// takes the file and the sizes of each input, and writes the bytes of each output in turn.
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

#include "adapters/onnxruntime/cache.h"
#include "adapters/onnxruntime/run/run.h"

namespace lanewise::onnx {
namespace {

Memory read_file(const char* path) {
  Memory memory(static_cast<int64_t>(std::filesystem::file_size(path)));
  std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(memory.data()), memory.size());
  return memory;
}

class Files final : public Caller {
 public:
  Files(const Graph& graph, char** arguments)
      : outputs(graph.outputs.size()), graph_(graph), arguments_(arguments) {}

  Tensor input(size_t index) override {
    std::istringstream text(arguments_[2 * index + 1]);
    Sizes sizes;
    for (int64_t size = 0; text >> size;) sizes.push_back(size);
    return Tensor::dense(inputs_.emplace_back(read_file(arguments_[2 * index])).data(),
                         graph_.values[graph_.inputs[index]].type, sizes);
  }

  void* output(size_t index, const Sizes& sizes) override {
    const Type type = graph_.values[graph_.outputs[index]].type;
    return (outputs[index] = Memory(element_count(sizes) * bytes_of(type))).data();
  }

  std::vector<Memory> outputs;

 private:
  const Graph& graph_;
  char** arguments_;
  std::vector<Memory> inputs_;
};

}  // namespace
}  // namespace lanewise::onnx

int main(int count, char** arguments) try {
  using namespace lanewise::onnx;
  require(count >= 2, "usage: part_runner CACHE [FILE 'SIZE...']...");
  const Memory cache = read_file(arguments[1]);
  const Program program(
      read_cache({cache.data(), static_cast<size_t>(cache.size())}, nullptr, arguments[1]));
  require(count == 2 + 2 * std::ssize(program.graph.inputs), "the number of inputs is wrong");
  Files files(program.graph, arguments + 2);
  Run(lanewise::Context("", 2)).execute(program, files);
  for (const Memory& output : files.outputs)
    std::cout.write(reinterpret_cast<const char*>(output.data()), output.size());
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
