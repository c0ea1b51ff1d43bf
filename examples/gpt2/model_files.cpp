#include "examples/gpt2/model_files.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <bit>
#include <cstring>
#include "examples/gpt2/excerpt.hpp"

namespace gpt2 {
namespace {

using nlohmann::json;
using std::to_string;
using std::filesystem::path;

static_assert(std::endian::native == std::endian::little, "safetensors are little-endian");

json parse_object(const path& file, std::string_view text) {
  // The parser would stop at a NUL, and pass whatever follows it.
  if (const std::size_t at = text.find('\0'); at != std::string_view::npos)
    throw bad_model{file, "its JSON is cut short or malformed: a NUL at byte " + to_string(at)};
  json value;
  try {
    value = json::parse(text);
  } catch (const json::exception& failure) {
    throw bad_model{
        file, "its JSON is cut short or malformed: " + std::string{failure.what()}.substr(0, 200)};
  }
  if (!value.is_object()) throw bad_model{file, "its JSON is not an object"};
  return value;
}

std::string shown(const json& value) {
  return value.is_structured() ? std::string{"an "} + value.type_name()
                               : value.dump().substr(0, 60);
}

std::string shown(const tensor_file::dimensions& shape) {
  std::string text;
  for (const std::uint64_t size : shape) text += (text.empty() ? "" : ", ") + to_string(size);
  return "[" + text.substr(0, 60) + "]";
}

/// False unless `value` is a list of whole numbers.
bool read_counts(const json& value, tensor_file::dimensions& counts) {
  if (!value.is_array()) return false;
  for (const json& count : value) {
    if (!count.is_number_unsigned()) return false;
    counts.push_back(count.get<std::uint64_t>());
  }
  return true;
}

/// Whether `bytes` is the size of a tensor. A type's name holds its bits, as in F32 or BF16.
bool has_size(const std::string& type, const tensor_file::dimensions& shape, std::uint64_t bytes) {
  const std::size_t digit = type.find_first_of("123456789");
  if (digit == std::string::npos && type != "BOOL") return false;
  std::uint64_t bits = type == "BOOL" ? 8 : std::strtoull(&type[digit], nullptr, 10);
  for (const std::uint64_t size : shape)
    if (__builtin_mul_overflow(bits, size, &bits)) return false;
  return bits == bytes * 8;
}

}  // namespace

config read_config(const path& file) {
  json fields = parse_object(file, mapped_file{file, text_limit}.bytes());
  const auto refuse = [&](const std::string& name, const std::string& wanted) {
    const std::string value = fields[name].is_null() ? "missing" : shown(fields[name]);
    return bad_model{file, name + " is " + value + ", and must be " + wanted};
  };
  const auto count = [&](const char* name, unsigned least, unsigned most) {
    const json& value = fields[name];
    if (!value.is_number_unsigned() || value < least || value > most)
      throw refuse(name, "a whole number from " + to_string(least) + " to " + to_string(most));
    return value.get<unsigned>();
  };

  if (fields["model_type"] != "gpt2") throw refuse("model_type", "\"gpt2\"");
  const std::pair<const char*, json> only_these[] = {{"activation_function", "gelu_new"},
                                                     {"scale_attn_weights", true},
                                                     {"scale_attn_by_inverse_layer_idx", false},
                                                     {"add_cross_attention", false},
                                                     {"tie_word_embeddings", true}};
  for (const auto& [name, value] : only_these)
    if (fields.contains(name) && fields[name] != value) throw refuse(name, shown(value));

  // The bounds keep the kernels' indices in 32 bits, and attention within 48 KiB of shared memory.
  config read{.layers = count("n_layer", 1, 128),
              .heads = count("n_head", 1, 256),
              .width = count("n_embd", 1, 8192),
              .context = count("n_positions", 2, 8192),
              .vocabulary = count("vocab_size", 257, 1U << 20)};
  if (read.width % read.heads != 0) throw refuse("n_head", "a divisor of n_embd");
  read.inner_width = fields["n_inner"].is_null() ? 4 * read.width : count("n_inner", 1, 32'768);
  read.end_of_text = count("eos_token_id", 0, read.vocabulary - 1);
  const json& epsilon = fields["layer_norm_epsilon"];
  if (!epsilon.is_number() || epsilon <= 0 || epsilon >= 1 || !std::isnormal(epsilon.get<float>()))
    throw refuse("layer_norm_epsilon", "between 0 and 1, as a 32-bit float");
  read.epsilon = epsilon.get<float>();
  return read;
}

std::vector<std::string> read_vocabulary(const path& file, unsigned size) {
  const json ids = parse_object(file, mapped_file{file, text_limit}.bytes());
  if (ids.size() != size) {
    throw bad_model{file, "it has " + to_string(ids.size()) + " tokens, and config.json says " +
                              to_string(size)};
  }
  std::vector<std::string> spellings(size);
  for (const auto& [spelling, id] : ids.get_ref<const json::object_t&>()) {
    if (spelling.empty()) throw bad_model{file, "a token is empty"};
    if (!id.is_number_unsigned() || id >= size || !spellings[id.get<token>()].empty()) {
      throw bad_model{file, excerpt(spelling) + " has the id " + shown(id) +
                                ", which is taken or is not a whole number below " +
                                to_string(size)};
    }
    spellings[id.get<token>()] = spelling;
  }
  return spellings;
}

tensor_file::tensor_file(const path& file) : path_{file}, file_{file} {
  std::string_view rest = file_.bytes();
  if (rest.starts_with("version https://git-lfs"))
    throw bad_model{file, "it is a Git LFS pointer, and not the weights"};
  std::uint64_t header_size = 0;
  if (rest.size() < sizeof header_size) throw bad_model{file, "it is cut short in its header"};
  std::memcpy(&header_size, rest.data(), sizeof header_size);
  rest.remove_prefix(sizeof header_size);
  if (header_size > text_limit) throw bad_model{file, "it is not a safetensors file"};
  if (header_size > rest.size()) throw bad_model{file, "it is cut short in its header"};
  json header = parse_object(file, rest.substr(0, header_size));
  header.erase("__metadata__");
  rest.remove_prefix(header_size);

  std::vector<std::pair<std::uint64_t, std::uint64_t>> ranges;
  for (auto& [name, entry] : header.get_ref<json::object_t&>()) {
    tensor found;
    dimensions range;
    if (!entry.is_object() || !entry["dtype"].is_string() ||
        !read_counts(entry["shape"], found.shape) || !read_counts(entry["data_offsets"], range) ||
        range.size() != 2 || range[0] > range[1]) {
      throw bad_model{file, excerpt(name) + " lacks a proper dtype, shape or data_offsets"};
    }
    if (range[1] > rest.size()) {
      throw bad_model{file, "it is cut short: " + excerpt(name) + " ends at byte " +
                                to_string(range[1]) + " of " + to_string(rest.size())};
    }
    found.type = entry["dtype"].get<std::string>();
    found.bytes = rest.substr(range[0], range[1] - range[0]);
    if (!has_size(found.type, found.shape, found.bytes.size())) {
      throw bad_model{file, excerpt(name) + " has " + to_string(found.bytes.size()) +
                                " bytes, which is not " + shown(found.shape) + " of " +
                                excerpt(found.type)};
    }
    ranges.emplace_back(range[0], range[1]);
    // Some models were saved with their head, and some without.
    constexpr std::string_view prefix = "transformer.";
    if (!tensors_.emplace(name.substr(name.starts_with(prefix) ? prefix.size() : 0), found).second)
      throw bad_model{file, excerpt(name) + " is there twice"};
  }
  ranges.emplace_back(rest.size(), rest.size());
  std::ranges::sort(ranges);
  for (std::uint64_t covered = 0; const auto& [begin, end] : ranges) {
    if (begin != covered)
      throw bad_model{file, "its tensors overlap or leave a gap at byte " + to_string(covered)};
    covered = end;
  }
}

std::vector<float> tensor_file::take(const std::string& name, const dimensions& shape) {
  const auto entry = tensors_.extract(name);
  if (!entry) throw bad_model{path_, "it lacks " + name + ", which config.json calls for"};
  const tensor& found = entry.mapped();
  if (found.type != "F32")
    throw bad_model{path_, name + " is " + excerpt(found.type) + ", and only F32 is supported"};
  if (found.shape != shape) {
    throw bad_model{path_, name + " has the shape " + shown(found.shape) +
                               ", and config.json calls for " + shown(shape)};
  }
  // Copied, because published files do not align their tensors.
  std::vector<float> values(found.bytes.size() / sizeof(float));
  std::memcpy(values.data(), found.bytes.data(), found.bytes.size());
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
    throw bad_model{path_, name + " holds a value that is not finite"};
  return values;
}

void tensor_file::expect_nothing_else() const {
  for (const auto& [name, unused] : tensors_) {
    // The causal mask, and the second name of wte.weight.
    if (name.ends_with(".attn.bias") || name.ends_with(".attn.masked_bias") ||
        name == "lm_head.weight") {
      continue;
    }
    throw bad_model{path_, "it has " + excerpt(name) + ", which config.json has no place for"};
  }
}

}  // namespace gpt2
