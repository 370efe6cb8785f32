#include <algorithm>
#include <utility>

#include <arrow/array/concatenate.h>
#include <arrow/compute/api_scalar.h>
#include <arrow/compute/api_vector.h>

#include "expr/function.h"
#include "expr/value_types.h"
#include "model/float_order.h"

namespace featurewell::expr {
namespace {

using arrow::Datum;
using ListPtr = std::shared_ptr<arrow::ListArray>;
using enum Parameter;

/// The first argument. A map is a list of its entries.
Result<ListPtr> ListsOf(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr lists, Broadcast(arguments[0], RowsOf(arguments)));
  return std::static_pointer_cast<arrow::ListArray>(lists);
}

ListPtr WithElements(const arrow::ListArray& lists, const ArrayPtr& elements) {
  const auto data = lists.data()->Copy();
  data->type = arrow::list(elements->type());
  data->child_data = {elements->data()};
  return std::make_shared<arrow::ListArray>(data);
}

Result<ListPtr> SideOfMaps(const Arguments& arguments, int side) {
  ARROW_ASSIGN_OR_RAISE(const ListPtr maps, ListsOf(arguments));
  return WithElements(*maps, static_cast<const arrow::StructArray&>(*maps->values()).field(side));
}

/// Builds lists of the elements at the indices that `choose(row, take)` passes to `take`. A row for
/// which it returns false is null.
template <typename Choose>
Result<Datum> Gather(const ArrayPtr& elements, int64_t rows, const Choose& choose) {
  const auto indices = std::make_shared<arrow::Int64Builder>();
  arrow::ListBuilder builder(arrow::default_memory_pool(), indices);
  std::vector<int64_t> taken;
  for (int64_t row = 0; row < rows; ++row) {
    taken.clear();
    const bool is_valid = choose(row, [&](int64_t index) { taken.push_back(index); });
    ARROW_RETURN_NOT_OK(builder.Append(is_valid));
    ARROW_RETURN_NOT_OK(indices->AppendValues(taken.begin(), taken.end()));
  }
  ListPtr lists;
  ARROW_RETURN_NOT_OK(builder.Finish(&lists));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr chosen, arrow::compute::Take(*elements, *lists->values()));
  return Datum(WithElements(*lists, chosen)->data());
}

Result<Datum> MakeLists(const Arguments& arguments) {
  const int64_t rows = RowsOf(arguments);
  arrow::ArrayVector columns;
  for (const Datum& argument : arguments) {
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), Broadcast(argument, rows));
  }
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr elements, arrow::Concatenate(columns));
  return Gather(elements, rows, [&](int64_t row, const auto& take) {
    for (int64_t column = 0; column < std::ssize(columns); ++column) take((column * rows) + row);
    return true;
  });
}

/// A place counted from one, or back from the end, as a count of the elements before it.
int64_t OffsetOf(int64_t place, int64_t length) { return place < 0 ? length + place : place - 1; }

Result<Datum> Element(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const ListPtr lists, ListsOf(arguments));
  const Column<int64_t> places(arguments[1]);
  arrow::Int64Builder indices;
  for (int64_t row = 0; row < lists->length(); ++row) {
    const int64_t length =
        lists->IsValid(row) && places.IsValid(row) ? lists->value_length(row) : 0;
    const int64_t offset = OffsetOf(places[row], length);
    const bool is_there = offset >= 0 && offset < length;
    ARROW_RETURN_NOT_OK(is_there ? indices.Append(lists->value_offset(row) + offset)
                                 : indices.AppendNull());
  }
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr chosen, indices.Finish());
  return arrow::compute::Take(lists->values(), chosen);
}

Result<Datum> Slice(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const ListPtr lists, ListsOf(arguments));
  const Column<int64_t> firsts(arguments[1]);
  const Column<int64_t> lasts(arguments[2]);
  return Gather(lists->values(), lists->length(), [&](int64_t row, const auto& take) {
    if (!lists->IsValid(row) || !firsts.IsValid(row) || !lasts.IsValid(row)) return false;
    const int64_t length = lists->value_length(row);
    const int64_t last = std::min(OffsetOf(lasts[row], length), length - 1);
    for (int64_t i = std::max<int64_t>(OffsetOf(firsts[row], length), 0); i <= last; ++i) {
      take(lists->value_offset(row) + i);
    }
    return true;
  });
}

struct Search {
  ArrayPtr place;     ///< Of the first element that equals the value, from one; else null.
  ArrayPtr contains;  ///< Null if the list is, or if the value is and the list has elements.
  ArrayPtr any;       ///< As `contains`, but null also where only a null element might be equal.
};

Result<Search> Find(const ListPtr& lists, Datum value) {
  const int64_t rows = lists->length();
  const int64_t first = rows > 0 ? lists->value_offset(0) : 0;
  const int64_t count = rows > 0 ? lists->value_offset(rows) - first : 0;
  ARROW_ASSIGN_OR_RAISE(const Datum has_value, Compute("is_valid", {value}));
  if (value.is_array()) {
    std::vector<int64_t> owners;
    for (int64_t row = 0; row < rows; ++row) {
      owners.insert(owners.end(), static_cast<size_t>(lists->value_length(row)), row);
    }
    const auto indices = std::make_shared<arrow::Int64Array>(count, arrow::Buffer::Wrap(owners));
    ARROW_ASSIGN_OR_RAISE(value, arrow::compute::Take(value, indices->data()));
  }
  ARROW_ASSIGN_OR_RAISE(const Datum equal, Equal({lists->values()->Slice(first, count), value}));
  const Column<bool> is_equal(equal);
  const Column<bool> is_known(has_value);
  arrow::Int64Builder places;
  arrow::BooleanBuilder contains;
  arrow::BooleanBuilder any;
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t begin = lists->value_offset(row) - first;
    const int64_t end = lists->IsValid(row) ? begin + lists->value_length(row) : begin;
    bool is_sure = lists->IsValid(row);
    int64_t at = begin;
    for (; at < end && !(is_equal.IsValid(at) && is_equal[at]); ++at) {
      is_sure &= is_equal.IsValid(at);
    }
    const bool is_found = at < end;
    ARROW_RETURN_NOT_OK(is_found ? places.Append(at - begin + 1) : places.AppendNull());
    ARROW_RETURN_NOT_OK(lists->IsValid(row) && (is_known[row] || begin == end)
                            ? contains.Append(is_found)
                            : contains.AppendNull());
    ARROW_RETURN_NOT_OK(is_found || is_sure ? any.Append(is_found) : any.AppendNull());
  }
  Search search;
  ARROW_RETURN_NOT_OK(places.Finish(&search.place));
  ARROW_RETURN_NOT_OK(contains.Finish(&search.contains));
  ARROW_RETURN_NOT_OK(any.Finish(&search.any));
  return search;
}

/// Searches a list's elements or a map's keys.
Kernel Searching(ArrayPtr Search::* answer) {
  return [=](const Arguments& arguments) -> Result<Datum> {
    const bool is_map = arguments[0].type()->id() == arrow::Type::MAP;
    ARROW_ASSIGN_OR_RAISE(const ListPtr lists,
                          is_map ? SideOfMaps(arguments, 0) : ListsOf(arguments));
    ARROW_ASSIGN_OR_RAISE(const Search search, Find(lists, arguments[1]));
    return search.*answer;
  };
}

Kernel Side(int side) {
  return [=](const Arguments& arguments) -> Result<Datum> {
    ARROW_ASSIGN_OR_RAISE(const ListPtr lists, SideOfMaps(arguments, side));
    return Datum(lists->data());
  };
}

Result<Datum> Entry(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const Datum place, Searching (&Search::place)(arguments));
  ARROW_ASSIGN_OR_RAISE(const Datum items, Side(1)(arguments));
  return Element({items, place});
}

Result<Datum> Length(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const ListPtr lists, ListsOf(arguments));
  ARROW_ASSIGN_OR_RAISE(
      const Datum lengths,
      Compute("list_value_length", {WithElements(*lists, lists->values())->data()}));
  return MapRows([](int32_t length) { return int64_t{length}; }, {lengths});
}

/// Folds the elements that are not null, and gives `finish(result, count)`; null if there are none.
template <typename T, typename Combine, typename Finish>
Result<Datum> Fold(const arrow::ListArray& lists, const Combine& combine, const Finish& finish) {
  const Column<T> elements(lists.values());
  typename Returned<decltype(finish(T(), 1))>::BuilderType builder;
  for (int64_t row = 0; row < lists.length(); ++row) {
    T result{};
    int64_t count = 0;
    const int64_t end = lists.IsValid(row) ? lists.value_offset(row + 1) : 0;
    for (int64_t at = lists.value_offset(row); at < end; ++at) {
      if (elements.IsValid(at)) {
        result = count++ == 0 ? elements[at] : combine(result, elements[at]);
      }
    }
    ARROW_RETURN_NOT_OK(count > 0 ? builder.Append(finish(result, count)) : builder.AppendNull());
  }
  return builder.Finish();
}

template <typename Combine>
Kernel Reducing(Combine combine) {
  return [=](const Arguments& arguments) -> Result<Datum> {
    ARROW_ASSIGN_OR_RAISE(const ListPtr lists, ListsOf(arguments));
    const auto same = [](auto result, int64_t /*count*/) { return result; };
    if (lists->value_type()->id() == arrow::Type::INT64) {
      return Fold<int64_t>(*lists, combine, same);
    }
    if (lists->value_type()->id() == arrow::Type::DOUBLE) {
      return Fold<double>(*lists, combine, same);
    }
    Refuse("it takes a list of numbers. Use CAST.");
  };
}

struct Sum {
  double operator()(double x, double y) const { return x + y; }
  int64_t operator()(int64_t x, int64_t y) const {
    if (__builtin_add_overflow(x, y, &x)) Refuse("the sum overflows 64 bits. Cast it to floats.");
    return x;
  }
};

bool IsLess(int64_t x, int64_t y) { return x < y; }
bool IsLess(double x, double y) { return RankOf(x) < RankOf(y); }

Result<Datum> Average(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const ListPtr lists, ListsOf(arguments));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr doubles, Widen(lists, arrow::list(arrow::float64())));
  return Fold<double>(static_cast<const arrow::ListArray&>(*doubles), Sum(),
                      [](double sum, int64_t count) { return sum / static_cast<double>(count); });
}

}  // namespace

void AddLists(FunctionTable& table) {
  table.Add({"array", {kSame}, MakeLists, /*is_variadic=*/true});
  table.Add({"array", {}, [](const Arguments& /*none*/) {
               return Datum(arrow::ListScalar(std::make_shared<arrow::NullArray>(0)));
             }});
  table.Add({"[]", {kList, kInteger}, Element});
  table.Add({"[]", {kMapOfSame, kSameScalar}, Entry});
  table.Add({"list_slice", {kList, kInteger, kInteger}, Slice});
  table.Add({"length", {kList}, Length});
  table.Add({"length", {kMapOfSame}, Length});
  for (const char* alias : {"len", "cardinality", "array_length"}) table.Alias(alias, "length");
  table.Add({"list_contains", {kListOfSame, kSameScalar}, Searching(&Search::contains)});
  table.Add({"list_position", {kListOfSame, kSameScalar}, Searching(&Search::place)});
  table.Add({"= any", {kListOfSame, kSameScalar}, Searching(&Search::any)});
  table.Add({"map_contains", {kMapOfSame, kSameScalar}, Searching(&Search::contains)});
  table.Add({"map_keys", {kMapOfSame}, Side(0)});
  table.Add({"map_values", {kMapOfSame}, Side(1)});
  table.Add({"list_sum", {kList}, Reducing(Sum())});
  table.Add({"list_min", {kList}, Reducing([](auto x, auto y) { return IsLess(y, x) ? y : x; })});
  table.Add({"list_max", {kList}, Reducing([](auto x, auto y) { return IsLess(x, y) ? y : x; })});
  table.Add({"list_avg", {kVector}, Average});
}

}  // namespace featurewell::expr
