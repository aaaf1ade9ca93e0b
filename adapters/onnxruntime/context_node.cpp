#include "adapters/onnxruntime/context_node.h"

#include <cstring>
#include <filesystem>
#include <fstream>
#include <random>

#include "adapters/onnxruntime/cache.h"
#include "adapters/onnxruntime/os/system.h"

namespace lanewise::onnx {
namespace {

namespace fs = std::filesystem;

fs::path known_path(const std::string& first, const std::string& otherwise) {
  require(!first.empty() || !otherwise.empty(),
          "Lanewise cannot tell the folder of this model's cache; set ep.context_file_path");
  return first.empty() ? otherwise : first;
}

bool holds(const fs::path& path, const Memory& cache) {
  const auto size = static_cast<size_t>(cache.size());
  std::error_code error;
  if (fs::file_size(path, error) != size) return false;
  const std::shared_ptr<void> mapping = map_file(path, size, error);
  return mapping && std::memcmp(mapping.get(), cache.data(), size) == 0;
}

// Its name follows from its contents, so it never replaces a cache that another model needs.
std::string save_beside(const fs::path& model, const Memory& cache) {
  const uint64_t checksum = cache_checksum({cache.data(), static_cast<size_t>(cache.size())});
  std::string name = model.stem().string() + "." + std::to_string(checksum) + ".lwp";
  const fs::path path = model.parent_path() / name;
  const fs::path partial = path.string() + "." + std::to_string(std::random_device()());
  std::ofstream file(partial, std::ios::binary);
  file.write(reinterpret_cast<const char*>(cache.data()), cache.size());
  file.close();
  std::error_code error(file ? 0 : errno, std::generic_category());
  if (file) fs::rename(partial, path, error);
  if (file && !error) return name;
  std::error_code ignored;
  fs::remove(partial, ignored);
  // Windows cannot replace a file that a session has mapped, which may be just this cache.
  if (file && holds(path, cache)) return name;
  throw std::system_error(error, "Lanewise cannot write the cache " + path.string());
}

Graph map_cache(const fs::path& path) {
  const std::string source = "Lanewise's cache " + path.string();
  std::error_code error;
  const size_t size = fs::file_size(path, error);
  if (error) throw std::system_error(error, source + " cannot be read");
  if (size == 0) return read_cache({}, nullptr, source);
  const std::shared_ptr<void> mapping = map_file(path, size, error);
  if (error) throw std::system_error(error, source + " cannot be read");
  return read_cache({static_cast<const std::byte*>(mapping.get()), size}, mapping, source);
}

Graph read_part(const Node& node, const std::string& model, const Options& options) {
  const std::string held = node.text("ep_cache_context");
  if (node.integer("embed_mode", 1) != 0) {
    const auto memory = std::make_shared<Memory>(std::ssize(held));
    std::ranges::copy(std::as_bytes(std::span(held)), memory->data());
    return read_cache({memory->data(), held.size()}, memory,
                      "Lanewise's cache in node " + node.name);
  }
  const fs::path name = fs::path(held).lexically_normal();
  require(!name.empty() && !name.has_root_path() && *name.begin() != "..",
          "a compiled model names a cache outside its own folder");
  return map_cache(known_path(model, options.context_path).parent_path() / name);
}

// `own` are the part's values, which stand for the node's `given` ones in turn.
std::vector<ValueId> in_order(const Graph& outer, const std::vector<ValueId>& wanted,
                              const std::vector<ValueId>& given, const Graph& part,
                              const std::vector<ValueId>& own) {
  std::vector<ValueId> result;
  for (const ValueId id : wanted) {
    const size_t place = std::ranges::find(given, id) - given.begin();
    const bool fits =
        own.size() == given.size() && id != kNone && place < own.size() &&
        (own[place] == kNone || part.values[own[place]].type == outer.values[id].type);
    require(fits, "Lanewise's cache belongs to another model: its inputs or outputs differ");
    result.push_back(own[place]);
  }
  return result;
}

// The engine merges equal constants, so one value may now stand for several of the part's inputs.
void join_repeats(const std::vector<ValueId>& given, Graph& part) {
  for (size_t i = 0; i < std::min(given.size(), part.inputs.size()); ++i) {
    ValueId& first = part.inputs[std::ranges::find(given, given[i]) - given.begin()];
    if (first == kNone) first = part.inputs[i];
    if (part.inputs[i] != first && part.inputs[i] != kNone)
      part.nodes.insert(part.nodes.begin(), {"", "Identity", 1, {first}, {part.inputs[i]}});
  }
}

}  // namespace

bool is_our_context_node(const Node& node) {
  return node.type == "com.microsoft.EPContext" && node.text("source") == kProviderName &&
         node.provider.empty();
}

std::string model_path(Ort::ConstGraph graph) { return fs::path(graph.GetModelPath()).string(); }

Ort::Node make_context_node(const Graph& part, Ort::ConstNode fused, const std::string& model,
                            const Options& options) {
  const Memory cache = write_cache(part);
  require(!options.embeds_context || cache.size() <= INT32_MAX,
          "the cache is too large to embed; set ep.context_embed_mode to 0");
  const std::string held =
      options.embeds_context
          ? std::string(reinterpret_cast<const char*>(cache.data()), cache.size())
          : save_beside(known_path(options.context_path, model), cache);
  std::vector<Ort::OpAttr> attributes;
  const auto add_text = [&](const char* name, std::string_view text) {
    attributes.emplace_back(name, text.data(), static_cast<int>(text.size()), ORT_OP_ATTR_STRING);
  };
  const int64_t embed_mode = options.embeds_context ? 1 : 0;
  attributes.emplace_back("embed_mode", &embed_mode, 1, ORT_OP_ATTR_INT);
  add_text("ep_cache_context", held);
  add_text("source", kProviderName);
  add_text("ep_sdk_version", lw_version());
  add_text("partition_name", fused.GetName());
  const auto names_of = [](const std::vector<Ort::ConstValueInfo>& values) {
    std::vector<std::string> names(values.size());
    std::ranges::transform(values, names.begin(),
                           [](Ort::ConstValueInfo value) { return value.GetName(); });
    return names;
  };
  return {"EPContext",
          "com.microsoft",
          fused.GetName(),
          names_of(fused.GetInputs()),
          names_of(fused.GetOutputs()),
          attributes};
}

Graph load_context_node(const Graph& outer, const std::string& model, const Options& options) {
  const Node& node = outer.nodes[0];
  Graph part = read_part(node, model, options);
  join_repeats(node.inputs, part);
  part.inputs = in_order(outer, outer.inputs, node.inputs, part, part.inputs);
  part.outputs = in_order(outer, outer.outputs, node.outputs, part, part.outputs);
  return part;
}

}  // namespace lanewise::onnx
