#include "adapters/onnxruntime/plan/planner.h"

namespace lanewise::onnx {
namespace {

constexpr size_t kAlways = SIZE_MAX;

}  // namespace

Planner::Planner(const Program& program, const std::vector<InputShape>& inputs,
                 const Context& context, Seats& seats)
    : program_(program),
      context_(context),
      seats_(seats),
      views_(program.types.size()),
      feeds_window_(program.types.size()),
      value_needed_until_(program.types.size()) {
  plan_.inputs = inputs;
  for (size_t i = 0; i < program.operations.size(); ++i) {
    const Operation& operation = program.operations[i];
    for (const ValueId value : operation.reads()) value_needed_until_[value] = i;
    if (operation.is<Conv, Pool>()) feeds_window_[operation.inputs[0]] = true;
  }
  for (const ValueId value : program.outputs) value_needed_until_[value] = kAlways;

  const auto bind_given = [&](ValueId value, const Sizes& sizes, const Buffer& buffer) {
    bind(value, add_buffer(buffer, sizes, row_major(std::ssize(sizes))));
  };
  for (int64_t i = 0; i < std::ssize(inputs); ++i) {
    const ValueId value = program.inputs[i];
    if (value != kNone && program.types[value] == Type::kFloat)
      bind_given(value, inputs[i].sizes, {.home = Buffer::Home::kInput, .place = i});
  }
  for (const auto& [value, constant] : program.constants)
    bind_given(value, constant.sizes,
               {.home = Buffer::Home::kConstant, .constant = constant.elements.data()});
}

Plan Planner::finish() && {
  for (const Operation& operation : program_.operations) {
    try {
      bind(operation.output, compute(operation));
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument("node " + operation.name + ": " + error.what());
    } catch (const Error& error) {
      throw std::invalid_argument("node " + operation.name + ": " + error.what());
    }
    ++current_;
  }
  for (size_t i = 0; i < program_.outputs.size(); ++i) deliver(i);
  plan_.arena_floats = lay_out_arena(plan_.buffers);
  return std::move(plan_);
}

View Planner::compute(const Operation& operation) {
  const auto fits = [](int64_t assumed, int64_t size) {
    return assumed == kDynamic || assumed == size;
  };
  if (operation.assumed && !std::ranges::equal(*operation.assumed, input(operation, 0).sizes, fits))
    return unfuse(operation);
  return std::visit([&](const auto& kind) { return plan(*this, operation, kind); }, operation.kind)
      .with_rank(operation.least_rank);
}

View Planner::unfuse(const Operation& operation) {
  for (const Operation& part : operation.unfused) bind(part.output, compute(part));
  return view_of(operation.output).with_rank(operation.least_rank);
}

View Planner::input(const Operation& operation, size_t index) const {
  return index < operation.inputs.size() ? view_of(operation.inputs[index]) : View{};
}

const View& Planner::view_of(ValueId value) const {
  if (!views_[value].is_present()) throw std::logic_error("a part reads a value that it lacks");
  return views_[value];
}

const Sizes& Planner::integers(ValueId value) const {
  return plan_.inputs.at(std::ranges::find(program_.inputs, value) - program_.inputs.begin())
      .integers;
}

View Planner::temporary(const Sizes& sizes, const Order& order) {
  return add_buffer({}, sizes, order);
}

View Planner::place(ValueId value, const Sizes& sizes, const Order& order) {
  if (views_[value].is_present()) return views_[value];
  const auto found = seats_.of_part.find(value);
  if (found == seats_.of_part.end()) return temporary(sizes, order);

  const auto& [whole, axis, first] = found->second;
  const Seats::Whole& layout = seats_.wholes.at(whole);
  bind(whole, place(whole, layout.sizes, layout.order));
  View seat = views_[whole].sliced(axis, first, std::ssize(sizes) > axis ? sizes[axis] : 0);
  return seat.sizes == sizes && seat.row_stride(order) ? seat : temporary(sizes, order);
}

bool Planner::can_overwrite(const View& view) const {
  const Buffer& buffer = plan_.buffers[view.buffer];
  return buffer.home == Buffer::Home::kArena && buffer.floats == view.count() &&
         buffer_needed_until_[view.buffer] <= current_;
}

View Planner::as_rows(const View& view, const Order& order) {
  return view.row_stride(order) ? view : copied(view, order);
}

View Planner::as_dense(const View& view, const Order& order) {
  return view.is_dense(order) ? view : copied(view, order);
}

View Planner::as_reshaped(const View& view, const Sizes& sizes) {
  if (const std::optional<View> direct = view.reshaped(sizes)) return *direct;
  return View::dense(copied(view, row_major(view.rank())).buffer, sizes,
                     row_major(std::ssize(sizes)));
}

View Planner::with_plain_rows(const View& view) {
  // The library would take strides that are all 0 for its default.
  const bool is_plain = view.sizes.back() == 1
                            ? view.count() == 1 || std::ranges::max(view.strides) > 0
                            : view.strides.back() == 1;
  return is_plain ? view : copied(view, row_major(view.rank()));
}

View Planner::zeros(const Sizes& sizes, const Order& order) {
  View view = temporary(sizes, order);
  add_step(view, {}, [=](const Frame& frame) { std::fill_n(frame.at(view), view.count(), 0.0F); });
  return view;
}

void Planner::copy(const View& whole, const View& target) {
  if (whole == target) return;
  in_pieces(target, whole, {}, [&](const View& to, const View& from, const View& /*none*/) {
    if (from.count() > 1 && std::ranges::max(from.strides) == 0) {
      // One number, broadcast. The library would take those strides for its default.
      if (!to.is_dense(to.order())) return copy(copied(from, to.order()), to);
      return add_step(to, {from}, [=](const Frame& frame) {
        std::fill_n(frame.at(to), to.count(), *frame.at(from));
      });
    }
    add_step(to, {from}, [=](const Frame& frame) {
      auto desc = frame.writing<lw_copy_desc>(to);
      desc.input = frame.tensor(from);
      lanewise::copy(desc, frame.context);
    });
  });
}

void Planner::in_pieces(const View& output, const View& a, const View& b,
                        const std::function<void(const View&, const View&, const View&)>& add) {
  if (output.count() == 0) return;
  if (output.rank() <= LW_MAX_RANK) return add(output, a, b);
  const auto shortest = std::min_element(output.sizes.begin(), output.sizes.end() - 1);
  const int64_t from_end = output.sizes.end() - shortest;
  for (int64_t i = 0; i < *shortest; ++i) {
    const auto piece = [&](const View& view) {
      return view.rank() < from_end ? view : view.at(view.rank() - from_end, i);
    };
    in_pieces(piece(output), piece(a), piece(b), add);
  }
}

void Planner::add_step(const View& output, std::initializer_list<View> inputs, Step step) {
  if (output.count() == 0) return;
  const auto use = [&](const View& view) {
    if (!view.is_present()) return;
    Buffer& buffer = plan_.buffers[view.buffer];
    buffer.last_step = std::ssize(plan_.steps);
    buffer.first_step = std::min(buffer.first_step, buffer.last_step);
  };
  use(output);
  std::ranges::for_each(inputs, use);
  plan_.steps.push_back(std::move(step));
}

View Planner::add_buffer(Buffer buffer, const Sizes& sizes, const Order& order) {
  View view = View::dense(static_cast<int>(plan_.buffers.size()), sizes, order);
  buffer.floats = view.count();
  plan_.buffers.push_back(buffer);
  buffer_needed_until_.push_back(0);
  return view;
}

View Planner::copied(const View& view, const Order& order) {
  View result = temporary(view.sizes, order);
  copy(view, result);
  return result;
}

void Planner::bind(ValueId value, const View& view) {
  views_[value] = view;
  size_t& until = buffer_needed_until_[view.buffer];
  until = std::max(until, value_needed_until_[value]);
}

// An output that is already laid out as the engine wants it is computed in the engine's memory.
void Planner::deliver(size_t output) {
  const View& view = view_of(program_.outputs[output]);
  const Order order = row_major(view.rank());
  const Buffer& home = plan_.buffers[view.buffer];
  const bool is_ready =
      home.home == Buffer::Home::kArena && home.floats == view.count() && view.is_dense(order);
  Buffer& buffer = plan_.buffers[is_ready ? view.buffer : copied(view, order).buffer];
  buffer.home = Buffer::Home::kOutput;
  buffer.place = static_cast<int64_t>(output);
  plan_.outputs.push_back(view.sizes);
}

Plan make_plan(const Program& program, const std::vector<InputShape>& inputs,
               const Context& context) {
  Seats seats;
  Plan first = Planner(program, inputs, context, seats).finish();
  if (seats.of_part.empty()) return first;
  return Planner(program, inputs, context, seats).finish();
}

}  // namespace lanewise::onnx
