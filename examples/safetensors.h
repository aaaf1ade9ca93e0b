// Reads f32 tensors from a safetensors file: a length, that much JSON, and then the data.
#pragma once

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

struct Tensor {
  std::vector<int64_t> shape;
  std::vector<float> values;
};

class Safetensors {
 public:
  explicit Safetensors(const std::string& path)
      : path_(path), size_(std::filesystem::file_size(path)) {
    uint64_t length = 0;
    read(0, &length, sizeof length);
    std::string text(std::min(length, size_), ' ');
    read(sizeof length, text.data(), text.size());
    header_ = nlohmann::json::parse(text, nullptr, false);
    if (!header_.is_object()) refuse("its header is not JSON");
    data_start_ = sizeof length + length;
  }

  // A 0 in `expected` allows any size.
  Tensor tensor(const std::string& name, const std::vector<int64_t>& expected) const {
    if (!header_.contains(name)) refuse("it has no " + name);
    const nlohmann::json& entry = header_.at(name);
    Tensor tensor{entry.at("shape"), {}};
    const auto fits = [](int64_t size, int64_t wanted) {
      return size > 0 && (wanted == 0 || size == wanted);
    };
    if (entry.at("dtype") != "F32" || !std::ranges::equal(tensor.shape, expected, fits)) {
      refuse(name + " is " + entry.dump() + ", which is not F32 of a ResNet-18's shape");
    }
    double count = 1;
    for (const int64_t size : tensor.shape) count *= static_cast<double>(size);
    if (count > static_cast<double>(size_)) refuse("it is cut short, being smaller than " + name);
    tensor.values.resize(static_cast<size_t>(count));
    read(data_start_ + entry.at("data_offsets").at(0).get<uint64_t>(), tensor.values.data(),
         tensor.values.size() * sizeof(float));
    return tensor;
  }

 private:
  [[noreturn]] void refuse(const std::string& reason) const {
    throw std::runtime_error("cannot use " + path_ + ": " + reason);
  }

  void read(uint64_t offset, void* target, size_t bytes) const {
    std::ifstream file(path_, std::ios::binary);
    file.seekg(static_cast<std::streamoff>(offset));
    if (!file.read(static_cast<char*>(target), static_cast<std::streamsize>(bytes))) {
      refuse("it is cut short, or is not a safetensors file");
    }
  }

  std::string path_;
  uint64_t size_;
  uint64_t data_start_ = 0;
  nlohmann::json header_;
};
