#include "adapters/onnxruntime/cache.h"

#include <array>
#include <bit>

namespace lanewise::onnx {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint64_t kVersion = 1;
// The high bit and the line ends show a transfer in text mode.
constexpr std::array<char, 8> kMagic = {'\x89', 'L', 'W', 'P', '\r', '\n', '\x1A', '\n'};

struct Preamble {
  std::array<char, 8> magic;
  uint64_t version;
  uint64_t size;  // Of the whole.
  uint64_t checksum;
  std::array<uint64_t, 4> reserved;
};
static_assert(sizeof(Preamble) == Memory::kLineBytes);

// Without memory to write to, it only counts.
class Writer {
 public:
  explicit Writer(std::byte* start) : start_(start) {}

  int64_t size() const { return Memory::in_lines(at_); }

  void raw(const void* data, int64_t bytes) {
    if (start_ != nullptr) std::copy_n(static_cast<const std::byte*>(data), bytes, start_ + at_);
    at_ += bytes;
  }
  template <class T>
  void number(T value) {
    const auto wide = static_cast<int64_t>(value);
    raw(&wide, sizeof wide);
  }
  template <class List>
  void length(const List& list) {
    number(list.size());
  }
  void attributes(const Attributes& all);
  void constant(const Value& value) {
    at_ = size();
    raw(value.data, value.count() * bytes_of(value.type));
  }
  void layer(const std::shared_ptr<const Layer>& packed) {
    const size_t bytes = packed->info().saved_size;
    number(bytes);
    at_ = size();
    if (start_ != nullptr) check(lw_layer_save_to_memory(packed->get(), start_ + at_, bytes));
    at_ += static_cast<int64_t>(bytes);
  }
  void shape(const std::optional<Sizes>& sizes);

 private:
  std::byte* start_;
  int64_t at_ = sizeof(Preamble);
};

class Reader {
 public:
  Reader(std::span<const std::byte> bytes, std::shared_ptr<const void> owner)
      : bytes_(bytes), owner_(std::move(owner)) {}

  void raw(void* data, int64_t bytes) {
    std::copy_n(take(bytes), bytes, static_cast<std::byte*>(data));
  }
  template <class T>
  void number(T& value) {
    int64_t wide = 0;
    raw(&wide, sizeof wide);
    value = static_cast<T>(wide);
    require(static_cast<int64_t>(value) == wide, "a number is out of range");
  }
  template <class List>
  void length(List& list) {
    // No entry takes less room than this, so a short file cannot ask for much memory.
    constexpr int64_t kLeastBytes = std::min<int64_t>(sizeof list[0], 8);
    int64_t count = 0;
    number(count);
    require(count >= 0 && count <= (std::ssize(bytes_) - at_) / kLeastBytes,
            "a list is longer than the file");
    list = List(count, typename List::value_type{});
  }
  void attributes(Attributes& all);
  void constant(Value& value) {
    at_ = Memory::in_lines(at_);
    value.data = take(value.count() * bytes_of(value.type));
    value.owner = owner_;
  }
  void layer(std::shared_ptr<const Layer>& packed) {
    int64_t bytes = 0;
    number(bytes);
    at_ = Memory::in_lines(at_);
    packed = std::make_shared<const Layer>(
        Layer::from_bytes(take(bytes), bytes, LW_LOAD_IN_PLACE | LW_LOAD_SKIP_CHECKSUM));
  }
  void shape(std::optional<Sizes>& sizes);

 private:
  const std::byte* take(int64_t bytes) {
    require(bytes >= 0 && bytes <= std::ssize(bytes_) - at_, "it ends too soon");
    at_ += bytes;
    return bytes_.data() + at_ - bytes;
  }

  std::span<const std::byte> bytes_;
  std::shared_ptr<const void> owner_;
  int64_t at_ = sizeof(Preamble);
};

// The functions below state the format once, for a Writer and for a Reader.

template <class File, class List>
void numbers(File& file, List& list) {
  file.length(list);
  for (auto&& each : list) file.number(each);
}

template <class File, class List>
void array(File& file, List& list) {
  file.length(list);
  file.raw(list.data(), std::ssize(list) * sizeof list[0]);
}

template <class File, class Variant>
void attribute(File& file, Variant& value) {
  std::visit(
      [&]<class T>(T& held) {
        using Plain = std::remove_const_t<T>;
        if constexpr (std::is_arithmetic_v<Plain>) {
          file.raw(&held, sizeof held);
        } else if constexpr (std::is_same_v<Plain, Sizes>) {
          numbers(file, held);
        } else {
          array(file, held);
        }
      },
      value);
}

template <class File, class Nodes>
void nodes(File& file, Nodes& all, bool is_fallback) {
  file.length(all);
  for (auto& node : all) {
    array(file, node.name);
    array(file, node.type);
    file.number(node.version);
    numbers(file, node.inputs);
    numbers(file, node.outputs);
    file.attributes(node.attributes);
    if (!is_fallback) nodes(file, node.fallback, true);
  }
}

template <class File, class Part>
void contents(File& file, Part& part) {
  file.number(part.is_int16);
  numbers(file, part.inputs);
  numbers(file, part.outputs);
  file.length(part.values);
  for (auto& value : part.values) {
    file.number(value.type);
    require(value.type >= Type::kOther && value.type <= Type::kBool, "a type is unknown");
    file.shape(value.shape);
    file.number(value.is_constant);
    if (value.is_constant) file.constant(value);
  }
  nodes(file, part.nodes, false);
  file.length(part.layers);
  for (auto& layer : part.layers) file.layer(layer);
}

void Writer::attributes(const Attributes& all) {
  length(all);
  for (const auto& [name, value] : all) {
    array(*this, name);
    number(value.index());
    attribute(*this, value);
  }
}

void Reader::attributes(Attributes& all) {
  static const std::array<Attribute, std::variant_size_v<Attribute>> kKinds = {
      int64_t{}, 0.0F, std::string(), Sizes(), Floats()};
  std::vector<std::string> names;
  length(names);
  for (std::string& name : names) {
    array(*this, name);
    size_t kind = 0;
    number(kind);
    require(kind < kKinds.size(), "an attribute's kind is unknown");
    attribute(*this, all[name] = kKinds[kind]);
  }
}

void Writer::shape(const std::optional<Sizes>& sizes) {
  number(sizes.has_value());
  if (sizes) numbers(*this, *sizes);
}

void Reader::shape(std::optional<Sizes>& sizes) {
  bool is_known = false;
  number(is_known);
  if (!is_known) return;
  numbers(*this, sizes.emplace());
  for (const int64_t size : *sizes)
    require(size >= kDynamic && size < INT64_MAX >> 24, "a size is out of range");
}

void check_values(const Graph& part, const std::vector<ValueId>& ids) {
  for (const ValueId id : ids)
    require(id >= kNone && id < std::ssize(part.values), "a value is out of range");
}

void check_nodes(const Graph& part, const std::vector<Node>& all) {
  for (const Node& node : all) {
    check_values(part, node.inputs);
    check_values(part, node.outputs);
    check_nodes(part, node.fallback);
  }
}

void check_preamble(std::span<const std::byte> bytes, const std::string& source) {
  Preamble preamble{};
  std::copy_n(bytes.begin(), std::min(bytes.size(), sizeof preamble),
              reinterpret_cast<std::byte*>(&preamble));
  if (bytes.empty()) reject(source + " is empty");
  if (!std::equal(kMagic.begin(), kMagic.begin() + std::min<size_t>(bytes.size(), 4),
                  preamble.magic.begin()))
    reject(source + " is not a Lanewise cache");
  if (bytes.size() < sizeof preamble)
    reject(source + " is truncated at " + std::to_string(bytes.size()) + " bytes");
  if (preamble.magic != kMagic)
    reject(source + " is corrupt: its line ends were changed, as if it were text");
  if (preamble.version > kVersion) {
    reject(source + " has format " + std::to_string(preamble.version) + ", and Lanewise " +
           lw_version() + " reads up to " + std::to_string(kVersion) +
           "; upgrade it, or compile the model again");
  }
  if (preamble.size != bytes.size()) {
    reject(source + (bytes.size() < preamble.size ? " is truncated" : " is too long") +
           ": it has " + std::to_string(bytes.size()) + " bytes, and should have " +
           std::to_string(preamble.size));
  }
  if (preamble.version == 0 || preamble.size % Memory::kLineBytes != 0 ||
      preamble.reserved != Preamble{}.reserved)
    reject(source + " is corrupt: its preamble is invalid");
  if (preamble.checksum != cache_checksum(bytes))
    reject(source + " is corrupt: its checksum does not match");
}

}  // namespace

// The layers' own CRC would take several times as long as mapping them. Each step here can be
// undone, so no change within one word can go unnoticed.
uint64_t cache_checksum(std::span<const std::byte> bytes) {
  const auto mix = [](uint64_t sum, uint64_t word) {
    return (std::rotl(sum, 29) ^ word) * 0x9E3779B97F4A7C15;
  };
  std::array<uint64_t, 8> sums = {1, 2, 3, 4, 5, 6, 7, 8};
  std::array<uint64_t, 8> line;
  for (size_t at = sizeof(Preamble); at + sizeof line <= bytes.size(); at += sizeof line) {
    std::memcpy(line.data(), &bytes[at], sizeof line);
    for (size_t i = 0; i < sums.size(); ++i) sums[i] = mix(sums[i], line[i]);
  }
  uint64_t total = 0;
  for (const uint64_t sum : sums) total = mix(total, sum);
  return total;
}

Memory write_cache(const Graph& part) {
  Writer counter(nullptr);
  contents(counter, part);
  Memory memory(counter.size());
  std::fill_n(memory.data(), memory.size(), std::byte{});
  Writer writer(memory.data());
  contents(writer, part);
  const auto size = static_cast<size_t>(memory.size());
  const Preamble preamble{kMagic, kVersion, size, cache_checksum({memory.data(), size}), {}};
  std::memcpy(memory.data(), &preamble, sizeof preamble);
  return memory;
}

Graph read_cache(std::span<const std::byte> bytes, const std::shared_ptr<const void>& owner,
                 const std::string& source) {
  check_preamble(bytes, source);
  Graph part;
  part.is_part = true;
  part.layer_memory = owner;
  try {
    Reader reader(bytes, owner);
    contents(reader, part);
    check_values(part, part.inputs);
    check_values(part, part.outputs);
    check_nodes(part, part.nodes);
  } catch (const std::invalid_argument& error) {
    reject(source + " is corrupt: " + error.what());
  } catch (const Error& error) {
    reject(source + " has a layer that cannot be loaded: " + error.what());
  }
  return part;
}

}  // namespace lanewise::onnx
