#include "adapters/onnxruntime/options.h"

#include <charconv>
#include <sstream>

namespace lanewise::onnx {
namespace {

constexpr std::string_view kPrefix = "ep.lanewiseexecutionprovider.";

// Between commas, with any spaces around them. As in a report, \xNN stands for that byte.
std::set<std::string, std::less<>> read_names(const std::string& list) {
  std::set<std::string, std::less<>> names;
  std::istringstream stream(list);
  for (std::string name; std::getline(stream >> std::ws, name, ',');) {
    name.erase(name.find_last_not_of(" \t\r\n") + 1);
    for (size_t at = 0; (at = name.find("\\x", at)) != std::string::npos && at + 4 <= name.size();
         ++at) {
      unsigned char code = 0;
      const char* end = name.data() + at + 4;
      if (std::from_chars(end - 2, end, code, 16).ptr == end)
        name.replace(at, 4, 1, static_cast<char>(code));
    }
    if (!name.empty()) names.insert(name);
  }
  return names;
}

void set_option(const std::string& name, const std::string& value, Options& options) {
  const auto refuse = [&](const char* rule) {
    throw std::invalid_argument("Lanewise's option " + name + " is \"" + value + "\"; " + rule);
  };
  if (name == "isa") {
    options.isa = value;
  } else if (name == "report") {
    options.report = value;
  } else if (name == "exclude") {
    options.excluded = read_names(value);
  } else if (name == "algorithm") {
    if (value != "auto" && value != "direct") refuse("it must be auto or direct");
    options.algorithm = value == "direct" ? LW_CONV_DIRECT : LW_CONV_AUTO;
  } else if (name == "precision") {
    if (value != "f32" && value != "int16") refuse("it must be f32 or int16");
    options.is_int16 = value == "int16";
  } else if (name == "threads") {
    const char* end = value.data() + value.size();
    const auto [stop, error] = std::from_chars(value.data(), end, options.threads);
    if (error != std::errc{} || stop != end) refuse("it must be a whole number");
  } else {
    refuse("the options are algorithm, exclude, isa, precision, report and threads");
  }
}

}  // namespace

Options read_options(const OrtSessionOptions* session) {
  OrtKeyValuePairs* entries = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(session, &entries));
  Options options;
  for (const auto& [key, value] : Ort::KeyValuePairs(entries).GetKeyValuePairs()) {
    if (key.starts_with(kPrefix)) set_option(key.substr(kPrefix.size()), value, options);
    if (key == "session.set_denormal_as_zero") options.flushes_to_zero = value == "1";
    if (key == "ep.context_enable") options.saves_context = value == "1";
    if (key == "ep.context_embed_mode") options.embeds_context = value == "1";
    if (key == "ep.context_file_path") options.context_path = value;
  }
  return options;
}

}  // namespace lanewise::onnx
