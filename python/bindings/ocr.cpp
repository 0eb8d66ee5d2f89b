#include "sampan/ocr.h"

#include <climits>

#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"

namespace sampan::python {
namespace {

using PageArray = nb::ndarray<const uint8_t, nb::ndim<3>, nb::c_contig, nb::device::cpu>;

nb::tuple describe_box(const ocr::Box& box) {
  const auto corner = [&](size_t i) { return nb::make_tuple(box[i].x, box[i].y); };
  return nb::make_tuple(corner(0), corner(1), corner(2), corner(3));
}

/// The text, score and box of a word or a line.
template <class Piece>
nb::tuple describe_piece(const Piece& piece) {
  return nb::make_tuple(to_str(piece.text), piece.score, describe_box(piece.box));
}

nb::tuple describe_block(const ocr::Block& block) {
  nb::list cells;
  for (const ocr::Cell& c : block.cells)
    cells.append(nb::make_tuple(to_str(c.text), describe_box(c.box), c.row, c.column, c.row_span, c.column_span));
  return nb::make_tuple(nb::make_tuple(name_of(block.kind), to_str(block.text), describe_box(block.box)),
                        block.first_line, block.line_count, cells);
}

nb::tuple read_page(const ocr::Reader& reader, const PageArray& array, std::optional<double> timeout,
                    nb::handle should_stop) {
  const auto side = [&](size_t axis) { return static_cast<int>(std::min<size_t>(array.shape(axis), INT_MAX)); };
  const ocr::Pixels pixels = {.data = array.data(), .width = side(1), .height = side(0), .channels = side(2)};
  const RunOptions options = limited(timeout, should_stop, 0);
  const ocr::Page page = without_gil([&] { return reader.read(pixels, options); });
  nb::list lines;
  for (const ocr::Line& line : page.lines) {
    nb::list words;
    for (const ocr::Word& word : line.words) words.append(describe_piece(word));
    lines.append(nb::make_tuple(describe_piece(line), words, line.row));
  }
  nb::list blocks;
  for (const ocr::Block& block : page.blocks) blocks.append(describe_block(block));
  return nb::make_tuple(to_str(page.text()), lines, blocks, page.angle);
}

}  // namespace

void bind_ocr(nb::module_& module) {
  using namespace ocr;
  nb::class_<Normalization>(module, "Normalization")
      .def_rw("mean", &Normalization::mean)
      .def_rw("deviation", &Normalization::deviation)
      .def_rw("bgr", &Normalization::bgr);
  nb::class_<DetectorOptions>(module, "DetectorOptions")
      .def_rw("input", &DetectorOptions::input)
      .def_rw("thresh", &DetectorOptions::thresh)
      .def_rw("box_thresh", &DetectorOptions::box_thresh)
      .def_rw("unclip_ratio", &DetectorOptions::unclip_ratio);
  nb::class_<RecognizerOptions>(module, "RecognizerOptions")
      .def_rw("input", &RecognizerOptions::input)
      .def_rw("height", &RecognizerOptions::height)
      .def_rw("alphabet", &RecognizerOptions::alphabet)
      .def_rw("keys", &RecognizerOptions::keys);
  nb::class_<LayoutOptions>(module, "LayoutOptions")
      .def_rw("model", &LayoutOptions::model)
      .def_rw("input", &LayoutOptions::input)
      .def_rw("width", &LayoutOptions::width)
      .def_rw("height", &LayoutOptions::height)
      .def_rw("threshold", &LayoutOptions::threshold)
      .def_rw("labels", &LayoutOptions::labels);
  nb::class_<TableOptions>(module, "TableOptions")
      .def_rw("model", &TableOptions::model)
      .def_rw("input", &TableOptions::input)
      .def_rw("side", &TableOptions::side)
      .def_rw("tokens", &TableOptions::tokens);
  nb::class_<ReaderOptions>(module, "ReaderOptions")
      .def(nb::init<>())
      .def_rw("device", &ReaderOptions::device)
      .def_rw("threads", &ReaderOptions::threads)
      .def_rw("accurate", &ReaderOptions::accurate)
      .def_rw("min_score", &ReaderOptions::min_score)
      .def_rw("det", &ReaderOptions::det)
      .def_rw("rec", &ReaderOptions::rec)
      .def_rw("layout", &ReaderOptions::layout)
      .def_rw("table", &ReaderOptions::table);
  nb::class_<Reader>(module, "Reader")
      .def(nb::init<std::filesystem::path, std::filesystem::path, ReaderOptions>(),
           nb::call_guard<nb::gil_scoped_release>())
      .def("trim", &Reader::trim, nb::call_guard<nb::gil_scoped_release>())
      .def("read", read_page, nb::arg(), nb::arg().none(), nb::arg().none());
}

}  // namespace sampan::python
