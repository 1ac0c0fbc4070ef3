#include "commands/reproduce/step_text.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "oracle/diagnosis/explain.hpp"
#include "oracle/oracle.hpp"
#include "util/text.hpp"

namespace dtest::reproduce {
namespace {

using Match = oracle::Expectation::Match;

/// "{1, 2, 3}", in lines of a readable length.
template <class Text>
std::string row(u64 count, Text text) {
  std::string all = "{";
  for (u64 at = 0, line = 0; at < count; ++at) {
    const bool breaks = all.size() - line > 90;
    if (breaks) line = all.size();
    all += (at == 0 ? "" : breaks ? ",\n     " : ", ") + text(at);
  }
  return all + "}";
}

template <class Text>
std::string rows(int ranks, u64 count, Text text) {
  std::string all = "{\n";
  for (u32 rank = 0; rank < static_cast<u32>(ranks); ++rank)
    all += "    " + row(count, [&](u64 at) { return text(rank, at); }) + ",\n";
  return all + "};\n";
}

std::string loop(const std::string& count, const std::string& statement) {
  return count == "0" ? "" : fmt::format("for (size_t i = 0; i < {}; ++i)\n  {}\n", count, statement);
}

}  // namespace

StepText::StepText(const CallScript& script, std::size_t at, const Dialect& dialect)
    : script_(script),
      step_(script.steps[at]),
      dialect_(dialect),
      ranks_(static_cast<int>(script.members.size())),
      number_(at + 1),
      data_(step_, ranks_),
      format_(format_of(step_.call.dtype)),
      period_(std::clamp<u64>(data_.input_count() + script.rounds * step_.times - 1, 1,
                              std::max<u64>(step_.period, 1))) {
  const auto refuse = [&](const std::string& why) {
    throw Error(describe(step_.call) + " cannot be written: " + why);
  };
  if (const std::string why = dialect.why_not(step_.call); !why.empty()) refuse(why);
  if (step_.period == 0) refuse("it needs more of its data than a short program can hold");
  // Only bits tell one NaN from another, and C has no narrow floats.
  in_bits_ = format_.is_float && (format_.bytes < 4 || (!step_.is_plain && !reduces(step_.call.collective)));
  for (u64 index = 0; index < period_; ++index) {
    has_bounds_ |= reduces(step_.call.collective) && data_.result(0, index).match == Match::within;
    for (u32 rank = 0; rank < static_cast<u32>(ranks_); ++rank)
      in_bits_ |= format_.is_nan(data_.input(rank, index));
    in_bits_ |= reduces(step_.call.collective) && data_.result(0, index).match == Match::any_nan;
  }
  if (has_bounds_ && in_bits_) refuse("its result has a bound, and C has no such floats");
  type_ = in_bits_ ? fmt::format("uint{}_t", format_.width()) : c_type(step_.call.dtype);
}

std::string StepText::literal(u64 bits) const {
  if (in_bits_ || (!format_.is_float && format_.bytes == 8 && bits >> 63 != 0))
    return fmt::format("{}{:#x}", format_.is_signed && !in_bits_ ? "(int64_t)" : "", bits);
  if (!format_.is_float) return oracle::show_value(format_, bits);
  const double value = decode_float(format_, bits);
  if (std::isinf(value)) return value < 0 ? "-INFINITY" : "INFINITY";
  const std::string text = oracle::show_value(format_, bits);
  const bool is_whole = text.find_first_of(".e") == std::string::npos;
  return is_whole && std::abs(value) >= 1 && std::abs(value) < 1e6
             ? text
             : text + (is_whole ? ".0" : "") + (format_.bytes == 4 ? "f" : "");
}

std::string StepText::tables() const {
  const auto ranks = static_cast<u64>(ranks_);
  std::string text =
      fmt::format(
          "// Call {}, {}{}. Each rank's input repeats its row.\nstatic const {} data{}[{}][{}] = ", number_,
          describe(step_.call), in_bits_ ? ", as bits" : "", type_, number_, ranks_, period_) +
      rows(ranks_, period_, [&](u32 rank, u64 at) { return literal(data_.input(rank, at)); });
  const auto result = [&](u32 rank, u64 at) {
    const oracle::Expectation expected = data_.result(rank, at);
    return has_bounds_ ? fmt::to_string(expected.center)
                       : literal(expected.match == Match::any_nan ? format_.nan() : expected.bits);
  };
  if (is_scan(step_.call.collective)) {
    text += fmt::format("static const {} result{}[{}][{}] = {}", type_, number_, ranks, period_,
                        rows(ranks_, period_, result));
  } else if (reduces(step_.call.collective)) {
    text += fmt::format("static const {} result{}[{}] = {};\n", has_bounds_ ? "double" : type_, number_,
                        period_, row(period_, [&](u64 at) { return result(0, at); }));
  }
  if (has_bounds_) {
    text += fmt::format("static const double bound{}[{}] = {};\n", number_, period_,
                        row(period_, [&](u64 at) { return fmt::to_string(data_.result(0, at).radius); }));
  }
  if (has_shares(step_.call.collective)) {
    const Blocks shares = blocks_of(data_.job(0), oracle::output);
    for (const auto member : {&Block::count, &Block::offset}) {
      text += fmt::format("static const int call{}_{}[{}] = {};\n", number_,
                          member == &Block::count ? "counts" : "starts", ranks,
                          row(ranks, [&](u64 rank) { return std::to_string(shares[rank].*member); }));
    }
  }
  if (step_.call.collective != Collective::all_to_all_v) return text;
  for (const oracle::Region buffer : {oracle::input, oracle::output}) {
    for (const auto member : {&Block::count, &Block::offset}) {
      text += fmt::format("static const int call{}_{}{}[{}][{}] = ", number_,
                          buffer == oracle::input ? "sent" : "received",
                          member == &Block::offset ? "_at" : "", ranks, ranks) +
              rows(ranks_, ranks, [&](u32 rank, u64 peer) {
                return std::to_string(blocks_of(data_.job(static_cast<int>(rank)), buffer)[peer].*member);
              });
    }
  }
  return text;
}

std::string StepText::name(const std::string& stem) const {
  return fmt::format("{}{}{}", stem, number_, has_arrays() ? "[turn]" : "");
}

std::vector<StepText::Buffer> StepText::buffers() const {
  const Buffer input{"in", data_.input_count(), step_.layout.send_offset};
  if (!step_.layout.in_place) return {input, {"out", data_.output_count(), step_.layout.recv_offset}};
  return {input.count < data_.output_count() ? Buffer{"out", data_.output_count(), input.offset} : input};
}

std::string StepText::element(const std::string& table, const std::string& index) const {
  if (period_ == 1) return table + "[0]";
  const std::string round = script_.rounds == 1 ? ""
                            : step_.times == 1  ? " + round"
                                                : fmt::format(" + round * {}", step_.times);
  const std::string shifted = index + round + (step_.times == 1 ? "" : " + turn");
  return fmt::format("{}[{} % {}]", table, shifted == "i" ? shifted : "(" + shifted + ")", period_);
}

std::string StepText::each_turn(const std::string& statements) const {
  if (!has_arrays()) return statements;
  return fmt::format("for (size_t turn = 0; turn < {}; ++turn) {{\n  {}\n}}\n", step_.times,
                     indented(trimmed(statements), "  "));
}

std::string StepText::each_buffer(const char* line) const {
  std::string lines;
  for (const Buffer& buffer : buffers())
    lines += fmt::format(fmt::runtime(line), name(buffer.name), name("device_" + buffer.name),
                         fmt::format("{} * sizeof({})", buffer.count, type_));
  return lines;
}

std::string StepText::allocate() const {
  std::string text;
  const auto define = [&](const std::string& stem, const std::string& value) {
    text += fmt::format("{}{} = {};\n", has_arrays() ? "" : type_ + " *", name(stem), value);
  };
  const auto nest = [&](const std::string& prefix) {
    if (!step_.layout.in_place) return;
    const std::string outer = buffers().front().name;
    define(prefix + (outer == "in" ? "out" : "in"),
           name(prefix + outer) + (data_.input_count() == data_.output_count() ? ""
                                   : has_shares(step_.call.collective)
                                       ? fmt::format(" + call{}_starts[rank]", number_)
                                       : fmt::format(" + rank * {}ul", step_.call.count)));
  };

  for (const auto& [stem, count, offset] : buffers()) {
    define(stem,
           fmt::format("({} *){}({} * sizeof({}), {})", type_, is_fenced() ? "fenced_buffer" : "new_buffer",
                       count, type_,
                       is_fenced() ? u64{step_.fence == Fence::behind} : offset * format_.bytes % margin));
  }
  nest("");
  std::string arrays = fmt::format("*in{0}[{1}], *out{0}[{1}]", number_, step_.times);
  if (dialect_.has_device) {
    for (const auto& [stem, count, offset] : buffers())
      define("device_" + stem,
             fmt::format("({0} *)device_buffer({1}, {2} * sizeof({0}))", type_, name(stem), count));
    nest("device_");
    arrays += fmt::format(", *device_in{0}[{1}], *device_out{0}[{1}]", number_, step_.times);
  }
  return has_arrays() ? fmt::format("static {} {};\n{}", type_, arrays, each_turn(text)) : text;
}

std::string StepText::fill() const {
  const auto protect = [&](const char* access) {
    if (!is_fenced() || step_.layout.in_place) return std::string{};
    return fmt::format("set_access({}, {} * sizeof({}), {});\n", name("in"), data_.input_count(), type_,
                       access);
  };
  const bool is_used_again = script_.rounds > 1 || (step_.times > 1 && !has_arrays());
  std::string text =
      !is_used_again || buffers().back().name != "out"
          ? ""
          : fmt::format("memset({}, 0xa5, {} * sizeof({}));\n", name("out"), data_.output_count(), type_);
  text += is_used_again ? protect("PROT_READ | PROT_WRITE") : "";
  text += loop(std::to_string(data_.input_count()),
               fmt::format("{}[i] = {};", name("in"), element(fmt::format("data{}[rank]", number_), "i")));
  return text + protect("PROT_READ") +
         (dialect_.has_device ? each_buffer("to_device({1}, {0}, {2});\n") : "");
}

CallText StepText::call_text() const {
  const std::string prefix = dialect_.has_device ? "device_" : "";
  return {step_.call,
          name(prefix + "in"),
          name(prefix + "out"),
          "",
          fmt::format("call{}", number_),
          step_.layout.in_place,
          step_.grouped};
}

std::string StepText::start() const {
  CallText text = call_text();
  if (step_.call.collective != Collective::send_recv) return each_turn(dialect_.start(text) + "\n");
  const auto half = [&](Collective collective, int shift) {
    text.call.collective = collective;
    text.peer = fmt::format("(rank + {}) % ranks", shift);
    return each_turn(dialect_.start(text) + "\n");
  };
  const std::string send = half(Collective::send, step_.call.root);
  const std::string receive = half(Collective::recv, ranks_ - step_.call.root);
  if (step_.grouped) return send + receive;
  return fmt::format("if (rank < {0}) {{\n  {1}\n}}\n{2}if (rank >= {0}) {{\n  {1}\n}}\n",
                     early_receivers(step_.call, ranks_), indented(trimmed(receive), "  "), send);
}

std::string StepText::check_element(const std::string& got, const std::string& from,
                                    const std::string& index) const {
  if (!reduces(step_.call.collective))
    return fmt::format("EXPECT({}, {});", got, element(fmt::format("data{}[{}]", number_, from), index));
  const std::string expected =
      element(fmt::format("result{}{}", number_, is_scan(step_.call.collective) ? "[rank]" : ""), index);
  if (has_bounds_)
    return fmt::format("EXPECT_NEAR({}, {}, {});", got, expected,
                       element(fmt::format("bound{}", number_), index));
  if (!in_bits_ || step_.is_plain) return fmt::format("EXPECT({}, {});", got, expected);
  return fmt::format("EXPECT(as_number({}, {:#x}, {:#x}), {});", got, format_.nan(),
                     format_.largest + (format_.has_infinity ? 1 : 0), expected);
}

std::string StepText::check_output() const {
  const auto [collective, dtype, op, count, root] = step_.call;
  const std::string out = name("out");
  if (collective == Collective::all_to_all_v) {
    return fmt::format(
               "for (int from = 0; from < ranks; ++from)\n  {}",
               indented(trimmed(loop(
                            fmt::format("(size_t)call{}_received[rank][from]", number_),
                            check_element(fmt::format("{}[call{}_received_at[rank][from] + i]", out, number_),
                                          "from", fmt::format("call{}_sent_at[from][rank] + i", number_)))),
                        "  ")) +
           "\n";
  }
  const std::string shares = fmt::format("call{}", number_);
  if (collective == Collective::reduce_scatter_v)
    return loop("(size_t)" + shares + "_counts[rank]",
                check_element(out + "[i]", "", shares + "_starts[rank] + i"));
  if (collective == Collective::all_gather_v) {
    const std::string check = check_element(fmt::format("{}[{}_starts[from] + i]", out, shares), "from", "i");
    return "for (int from = 0; from < ranks; ++from)\n  " +
           indented(trimmed(loop("(size_t)" + shares + "_counts[from]", check)), "  ") + "\n";
  }
  if (collective == Collective::exscan)
    return loop(fmt::format("(rank > 0 ? {}u : 0)", count), check_element(out + "[i]", "", "i"));
  const std::string within = !output_has_blocks(collective) ? "i"
                             : count == 1                   ? "0"
                                                            : fmt::format("i % {}", count);
  const std::string from = output_has_blocks(collective) ? (count == 1 ? "i" : fmt::format("i / {}", count))
                           : is_pairwise(collective)     ? fmt::format("(rank + {}) % ranks", ranks_ - root)
                                                         : std::to_string(root);
  const std::string index =
      input_has_blocks(collective) ? fmt::format("rank * {}ul + {}", count, within) : within;
  return loop(only_root_receives(collective)
                  ? fmt::format("(rank == {} ? {}u : 0)", root, data_.output_count())
                  : std::to_string(data_.output_count()),
              check_element(out + "[i]", from, index));
}

std::string StepText::check(Showing::Symptom symptom) const {
  using enum Showing::Symptom;
  const auto [collective, dtype, op, count, root] = step_.call;
  std::string text = dialect_.has_device ? each_buffer("from_device({0}, {1}, {2});\n") : "";
  if (const std::string rest = dialect_.finish(call_text()); !rest.empty()) text += rest + "\n";
  const bool in_place = step_.layout.in_place;
  if (symptom == output) text += check_output();
  if (symptom == Showing::Symptom::margin && step_.fence == Fence::none)
    text += each_buffer("expect_blank((char *){0} - 256, 256);\nexpect_blank((char *){0} + {2}, 256);\n");
  if (symptom == changed_input && (!in_place || has_root(collective) || collective == Collective::exscan)) {
    text += loop(
        !in_place ? std::to_string(data_.input_count())
                  : fmt::format("(rank {} {} ? {}u : 0)", only_root_receives(collective) ? "!=" : "==", root,
                                data_.input_count()),
        fmt::format("EXPECT({}[i], {});", name("in"), element(fmt::format("data{}[rank]", number_), "i")));
  }
  if (symptom == unused_output && !in_place && has_shares(collective)) {
    const std::string used = reduces(collective) ? fmt::format("call{}_counts[rank]", number_)
                                                 : std::to_string(data_.job(0).count_of(true));
    text += fmt::format("expect_blank({0} + {1}, ({2} - {1}) * sizeof({3}));\n", name("out"), used,
                        data_.output_count(), type_);
  }
  const bool is_uneven = collective == Collective::all_to_all_v;
  if (symptom == unused_output && !in_place && (is_uneven || only_root_receives(collective))) {
    text += is_uneven
                ? fmt::format(
                      "for (int from = 0; from < ranks; ++from)\n  memset({0} + "
                      "call{1}_received_at[rank][from], 0xa5, call{1}_received[rank][from] * sizeof({2}));\n",
                      name("out"), number_, type_)
                : fmt::format("if (rank != {}) ", root);
    text += fmt::format("expect_blank({}, {} * sizeof({}));\n", name("out"), data_.output_count(), type_);
  }
  return text;
}

}  // namespace dtest::reproduce
