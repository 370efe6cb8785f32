#include "expr/syntax.h"

#include <pg_query.h>
#include <pg_query/pg_query.pb-c.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <span>
#include <utility>

#include <arrow/scalar.h>

#include "expr/mistake.h"
#include "expr/utf8.h"
#include "expr/value_types.h"

namespace featurewell::expr {
namespace {

using Ptr = Syntax::Ptr;
using Nodes = std::span<PgQuery__Node*>;

constexpr std::string_view kPrefix = "SELECT ";
constexpr size_t kLongestText = 1'000'000;
/// The parser's library recurses once for each level, and a level takes at least one of these.
constexpr std::ptrdiff_t kMostOperators = 2'000;

template <typename Message>
using Unpacked = std::unique_ptr<Message, void (*)(Message*)>;

template <typename Message>
Unpacked<Message> Unpack(const ProtobufCMessageDescriptor& descriptor, PgQueryProtobuf bytes) {
  ProtobufCMessage* message = protobuf_c_message_unpack(
      &descriptor, nullptr, bytes.len, reinterpret_cast<const uint8_t*>(bytes.data));
  return {reinterpret_cast<Message*>(message),
          [](Message* own) { protobuf_c_message_free_unpacked(&own->base, nullptr); }};
}

Ptr Call(std::string function, std::vector<Ptr> arguments, size_t position) {
  return std::make_shared<Syntax>(Syntax{.kind = Syntax::Kind::kCall,
                                         .position = position,
                                         .function = std::move(function),
                                         .arguments = std::move(arguments)});
}

Ptr Constant(std::shared_ptr<arrow::Scalar> value, size_t position) {
  return std::make_shared<Syntax>(
      Syntax{.kind = Syntax::Kind::kConstant, .position = position, .constant = std::move(value)});
}

Ptr Null(size_t position) { return Constant(std::make_shared<arrow::NullScalar>(), position); }

Ptr Name(std::vector<std::string> path, size_t position) {
  return std::make_shared<Syntax>(
      Syntax{.kind = Syntax::Kind::kName, .position = position, .path = std::move(path)});
}

Ptr Cast(Ptr value, TypePtr type, size_t position) {
  return std::make_shared<Syntax>(Syntax{.kind = Syntax::Kind::kCast,
                                         .position = position,
                                         .type = std::move(type),
                                         .arguments = {std::move(value)}});
}

Ptr NotIf(bool negated, Ptr value) {
  const size_t position = value->position;
  return negated ? Call("not", {std::move(value)}, position) : value;
}

std::string LastName(PgQuery__Node** names, size_t count) { return names[count - 1]->string->sval; }

/// In `INTERVAL '7' DAY` the parser gives the unit as a bit of a number. Empty for any other.
std::string UnitOf(const Syntax& modifier) {
  static const std::map<std::string, std::string> units{
      {"8", "day"}, {"1024", "hour"}, {"2048", "minute"}, {"4096", "second"}};
  const auto found = units.find(modifier.constant ? modifier.constant->ToString() : "");
  return found == units.end() ? "" : found->second;
}

class Translator {
 public:
  Translator(std::string_view query, std::span<PgQuery__ScanToken*> tokens)
      : query_(query), tokens_(tokens) {}

  Ptr Translate(const PgQuery__Node& node, size_t near) const {
    switch (node.node_case) {
      case PG_QUERY__NODE__NODE_A_CONST:
        return Literal(*node.a_const);
      case PG_QUERY__NODE__NODE_COLUMN_REF:
        return NameAt(node.column_ref->location, node.column_ref->n_fields);
      case PG_QUERY__NODE__NODE_SQLVALUE_FUNCTION:
        return Keyword(*node.sqlvalue_function);
      case PG_QUERY__NODE__NODE_A_EXPR:
        return Operator(*node.a_expr);
      case PG_QUERY__NODE__NODE_FUNC_CALL:
        return Function(*node.func_call);
      case PG_QUERY__NODE__NODE_TYPE_CAST:
        return TypeCast(*node.type_cast, near);
      case PG_QUERY__NODE__NODE_CASE_EXPR:
        return Case(*node.case_expr);
      case PG_QUERY__NODE__NODE_A_INDIRECTION:
        return Subscripts(*node.a_indirection, near);
      case PG_QUERY__NODE__NODE_BOOLEAN_TEST:
        return TruthTest(*node.boolean_test);
      case PG_QUERY__NODE__NODE_NULL_TEST:
        return NotIf(node.null_test->nulltesttype == PG_QUERY__NULL_TEST_TYPE__IS_NOT_NULL,
                     CallOn("is null", {&node.null_test->arg, 1}, node.null_test->location));
      case PG_QUERY__NODE__NODE_BOOL_EXPR: {
        constexpr std::array kNames{"", "and", "or", "not"};
        const auto& logic = *node.bool_expr;
        return CallOn(kNames.at(logic.boolop), {logic.args, logic.n_args}, logic.location);
      }
      case PG_QUERY__NODE__NODE_COALESCE_EXPR:
        return CallOn("coalesce", {node.coalesce_expr->args, node.coalesce_expr->n_args},
                      node.coalesce_expr->location);
      case PG_QUERY__NODE__NODE_MIN_MAX_EXPR: {
        const auto& extreme = *node.min_max_expr;
        return CallOn(extreme.op == PG_QUERY__MIN_MAX_OP__IS_LEAST ? "least" : "greatest",
                      {extreme.args, extreme.n_args}, extreme.location);
      }
      case PG_QUERY__NODE__NODE_A_ARRAY_EXPR:
        return CallOn("array", {node.a_array_expr->elements, node.a_array_expr->n_elements},
                      node.a_array_expr->location);
      default:
        throw Mistake{"only values of one row can be used: no subquery, row or collation.", near};
    }
  }

 private:
  static size_t Place(int32_t location) {
    return std::max(static_cast<size_t>(std::max(location, 0)), kPrefix.size()) - kPrefix.size();
  }

  std::vector<Ptr> TranslateAll(Nodes nodes, size_t near) const {
    std::vector<Ptr> all;
    all.reserve(nodes.size());
    for (const PgQuery__Node* node : nodes) all.push_back(Translate(*node, near));
    return all;
  }

  Ptr CallOn(std::string function, Nodes arguments, int32_t location) const {
    return Call(std::move(function), TranslateAll(arguments, Place(location)), Place(location));
  }

  static Ptr Literal(const PgQuery__AConst& literal) {
    const size_t at = Place(literal.location);
    switch (literal.val_case) {
      case PG_QUERY__A__CONST__VAL_IVAL:
        return Constant(arrow::MakeScalar(int64_t{literal.ival->ival}), at);
      case PG_QUERY__A__CONST__VAL_BOOLVAL:
        return Constant(arrow::MakeScalar(literal.boolval->boolval != 0), at);
      case PG_QUERY__A__CONST__VAL_SVAL:
        return Constant(arrow::MakeScalar(std::string(literal.sval->sval)), at);
      case PG_QUERY__A__CONST__VAL_FVAL:
        return Number(literal.fval->fval, at);
      default:
        if (literal.isnull != 0) return Null(at);
        throw Mistake{"bit strings are not supported. Write a number or text.", at};
    }
  }

  /// The parser leaves as text whatever does not fit 32 bits.
  static Ptr Number(const std::string& text, size_t at) {
    const auto read = [&](auto value) {
      if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) {
        throw Mistake{Concat(text, " is out of range. Integers and floats have 64 bits."), at};
      }
      return Constant(arrow::MakeScalar(value), at);
    };
    return text.find_first_of(".eE") == std::string::npos ? read(int64_t{0}) : read(0.0);
  }

  /// Read from the text, because the parser folds a name's case and cuts it at 63 bytes.
  Ptr NameAt(int32_t location, size_t parts) const {
    auto token = std::ranges::lower_bound(tokens_, location, {}, &PgQuery__ScanToken::start);
    std::vector<std::string> path;
    for (; path.size() < parts; ++token) {
      std::string part(query_.substr(static_cast<size_t>((*token)->start),
                                     static_cast<size_t>((*token)->end - (*token)->start)));
      if (part == ".") continue;
      if (part.starts_with('"')) {
        part = part.substr(1, part.size() - 2);
        for (size_t at = 0; (at = part.find("\"\"", at)) != std::string::npos;) part.erase(at++, 1);
      }
      path.push_back(std::move(part));
    }
    return Name(std::move(path), Place(location));
  }

  Ptr Keyword(const PgQuery__SQLValueFunction& keyword) const {
    const size_t at = Place(keyword.location);
    Ptr now = Name({std::string(kNow)}, at);
    if (keyword.op == PG_QUERY__SQLVALUE_FUNCTION_OP__SVFOP_CURRENT_TIMESTAMP) return now;
    if (keyword.op == PG_QUERY__SQLVALUE_FUNCTION_OP__SVFOP_CURRENT_DATE) {
      return Cast(now, arrow::date32(), at);
    }
    // Such as `user`, which is a common name for a column.
    return NameAt(keyword.location, 1);
  }

  Ptr Operator(const PgQuery__AExpr& form) const {
    const size_t at = Place(form.location);
    const std::string name = LastName(form.name, form.n_name);
    std::vector<Ptr> operands;
    if (form.lexpr != nullptr) operands.push_back(Translate(*form.lexpr, at));
    if (form.rexpr->node_case == PG_QUERY__NODE__NODE_LIST) {
      std::ranges::copy(TranslateAll({form.rexpr->list->items, form.rexpr->list->n_items}, at),
                        std::back_inserter(operands));
    } else {
      operands.push_back(Translate(*form.rexpr, at));
    }
    switch (form.kind) {
      case PG_QUERY__A__EXPR__KIND__AEXPR_OP:
      case PG_QUERY__A__EXPR__KIND__AEXPR_LIKE:
      case PG_QUERY__A__EXPR__KIND__AEXPR_ILIKE:
        return Infix(name, std::move(operands), at);
      case PG_QUERY__A__EXPR__KIND__AEXPR_DISTINCT:
      case PG_QUERY__A__EXPR__KIND__AEXPR_NOT_DISTINCT:
        return NotIf(form.kind == PG_QUERY__A__EXPR__KIND__AEXPR_DISTINCT,
                     Call("is not distinct from", operands, at));
      case PG_QUERY__A__EXPR__KIND__AEXPR_NULLIF:
        return Call("case", {Call("=", operands, at), Null(at), operands[0]}, at);
      case PG_QUERY__A__EXPR__KIND__AEXPR_IN:
        return NotIf(name == "<>", Call("in", operands, at));
      case PG_QUERY__A__EXPR__KIND__AEXPR_BETWEEN:
      case PG_QUERY__A__EXPR__KIND__AEXPR_NOT_BETWEEN:
        return NotIf(form.kind == PG_QUERY__A__EXPR__KIND__AEXPR_NOT_BETWEEN,
                     Call("and",
                          {Call(">=", {operands[0], operands[1]}, at),
                           Call("<=", {operands[0], operands[2]}, at)},
                          at));
      default: {
        const bool is_all = form.kind == PG_QUERY__A__EXPR__KIND__AEXPR_OP_ALL && name == "<>";
        if (is_all || (form.kind == PG_QUERY__A__EXPR__KIND__AEXPR_OP_ANY && name == "=")) {
          return NotIf(is_all, Call("= any", {operands[1], operands[0]}, at));
        }
        throw Mistake{
            "this form is not supported. There are '= ANY', '<> ALL', BETWEEN, LIKE and "
            "regexp_matches.",
            at};
      }
    }
  }

  static Ptr Infix(const std::string& name, std::vector<Ptr> operands, size_t at) {
    if (name == "==") throw Mistake{"'==' is not SQL. Write '='.", at};
    if (!name.ends_with("~~") && !name.ends_with("~~*")) return Call(name, std::move(operands), at);
    return NotIf(name.starts_with('!'),
                 Call(name.ends_with('*') ? "ilike" : "like", std::move(operands), at));
  }

  Ptr Function(const PgQuery__FuncCall& call) const {
    const size_t at = Place(call.location);
    if (call.over != nullptr || call.agg_filter != nullptr || call.n_agg_order > 0 ||
        call.agg_star != 0 || call.agg_distinct != 0 || call.func_variadic != 0) {
      throw Mistake{"an expression sees one row. To combine rows, use an Aggregation.", at};
    }
    std::string name = LastName(call.funcname, call.n_funcname);
    std::vector<Ptr> arguments = TranslateAll({call.args, call.n_args}, at);
    if (name == "like_escape") {
      throw Mistake{"ESCAPE is not supported. Escape with a backslash.", at};
    }
    if (name == "now" && arguments.empty()) return Name({std::string(kNow)}, at);
    const bool is_part = (name == "extract" || name == "date_part") && arguments.size() == 2;
    if (is_part && arguments[0]->constant && IsText(arguments[0]->constant->type)) {
      return Call(Lowered(arguments[0]->constant->ToString()), {arguments[1]}, at);
    }
    return Call(std::move(name), std::move(arguments), at);
  }

  Ptr TypeCast(const PgQuery__TypeCast& cast, size_t near) const {
    const PgQuery__TypeName& target = *cast.type_name;
    const size_t at = Place(target.location);
    const std::string name = LastName(target.names, target.n_names);
    TypePtr type = TypeNamed(name);
    if (!type) {
      throw Mistake{Concat(Quote(name), " is not a type. Use boolean, bigint, double precision, ",
                           "text, date, timestamptz or interval."),
                    at};
    }
    Ptr value = Translate(*cast.arg, near);
    for (size_t depth = 0; depth < target.n_array_bounds; ++depth) type = arrow::list(type);
    if (target.n_typmods == 0 || IsText(type)) return Cast(value, type, at);
    const std::vector<Ptr> modifiers = TranslateAll({target.typmods, target.n_typmods}, at);
    if (const std::string unit = UnitOf(*modifiers[0]);
        type->id() == arrow::Type::DURATION && !unit.empty()) {
      return Cast(Call("||", {value, Constant(arrow::MakeScalar(" " + unit), at)}, at), type, at);
    }
    if (type->id() != arrow::Type::DOUBLE) {
      throw Mistake{"this type takes no length or unit. Write an interval like interval '2 days'.",
                    at};
    }
    std::vector<Ptr> rounded{Cast(value, type, at)};
    if (modifiers.size() > 1) rounded.push_back(modifiers[1]);
    return Call("round", rounded, at);
  }

  Ptr Case(const PgQuery__CaseExpr& form) const {
    const size_t at = Place(form.location);
    const Ptr subject = form.arg != nullptr ? Translate(*form.arg, at) : nullptr;
    std::vector<Ptr> arguments;
    for (const PgQuery__Node* node : Nodes(form.args, form.n_args)) {
      const Ptr test = Translate(*node->case_when->expr, at);
      arguments.push_back(subject ? Call("=", {subject, test}, test->position) : test);
      arguments.push_back(Translate(*node->case_when->result, at));
    }
    arguments.push_back(form.defresult != nullptr ? Translate(*form.defresult, at) : Null(at));
    return Call("case", std::move(arguments), at);
  }

  Ptr Subscripts(const PgQuery__AIndirection& form, size_t near) const {
    Ptr value = Translate(*form.arg, near);
    const size_t at = value->position;
    const auto bound = [&](const PgQuery__Node* given, int64_t otherwise) {
      return given != nullptr ? Translate(*given, at) : Constant(arrow::MakeScalar(otherwise), at);
    };
    for (const PgQuery__Node* step : Nodes(form.indirection, form.n_indirection)) {
      if (step->node_case != PG_QUERY__NODE__NODE_A_INDICES) {
        throw Mistake{"only a column has members. Write one as column.member.", at};
      }
      const PgQuery__AIndices& range = *step->a_indices;
      value = range.is_slice != 0
                  ? Call("list_slice", {value, bound(range.lidx, 1), bound(range.uidx, -1)}, at)
                  : Call("[]", {value, bound(range.uidx, 1)}, at);
    }
    return value;
  }

  Ptr TruthTest(const PgQuery__BooleanTest& test) const {
    // In the order TRUE, NOT TRUE, FALSE, NOT FALSE, UNKNOWN, NOT UNKNOWN.
    const int choice = test.booltesttype - PG_QUERY__BOOL_TEST_TYPE__IS_TRUE;
    const size_t at = Place(test.location);
    const auto truth =
        choice < 4 ? arrow::MakeScalar(choice < 2) : MakeNullScalar(arrow::boolean());
    return NotIf(choice % 2 == 1,
                 Call("is not distinct from", {Translate(*test.arg, at), Constant(truth, at)}, at));
  }

  std::string_view query_;
  std::span<PgQuery__ScanToken*> tokens_;
};

/// Frees what the parser's library gave once it has been read, also if that throws.
template <typename Given>
auto Freeing(Given& given, void (*release)(Given)) {
  const auto release_it = [release](Given* own) { release(*own); };
  return std::unique_ptr<Given, decltype(release_it)>(&given, release_it);
}

void ThrowIfFailed(const PgQueryError* error, const std::string& text) {
  if (error == nullptr) return;
  // The cursor counts characters, from one.
  const size_t position = BytesOfFirst(text, error->cursorpos - 1 - std::ssize(kPrefix));
  const bool is_at_word = position < text.size() && std::isalpha(uint8_t(text[position])) != 0;
  throw Mistake{Concat(error->message, ".",
                       is_at_word ? " If it is a column, put its name in double quotes." : ""),
                position};
}

bool IsOperator(const PgQuery__ScanToken* token) {
  constexpr std::array kOthers{PG_QUERY__TOKEN__IDENT, PG_QUERY__TOKEN__ICONST,
                               PG_QUERY__TOKEN__FCONST, PG_QUERY__TOKEN__SCONST,
                               PG_QUERY__TOKEN__ASCII_44};
  return std::ranges::count(kOthers, token->token) == 0;
}

/// The one value that the query selects, if it does nothing else.
const PgQuery__Node& OnlyValueOf(const PgQuery__ParseResult& tree) {
  const PgQuery__SelectStmt& select = *tree.stmts[0]->stmt->select_stmt;
  PgQuery__SelectStmt bare;
  pg_query__select_stmt__init(&bare);
  bare.n_target_list = select.n_target_list;
  bare.target_list = select.target_list;
  bare.limit_option = select.limit_option;
  bare.op = select.op;
  if (tree.n_stmts != 1 || select.n_target_list != 1 ||
      protobuf_c_message_get_packed_size(&bare.base) !=
          protobuf_c_message_get_packed_size(&select.base)) {
    throw Mistake{"this is not one expression. Give a single value, with no other clause.", 0};
  }
  const PgQuery__ResTarget& target = *select.target_list[0]->res_target;
  if (*target.name != '\0') {
    throw Mistake{Concat(Quote(target.name), " follows the expression. Remove it, add an operator ",
                         "before it, or put a name with spaces in double quotes."),
                  0};
  }
  return *target.val;
}

Ptr ParseOrThrow(const std::string& text) {
  if (text.size() > kLongestText || text.find('\0') != std::string::npos) {
    throw Mistake{"an expression is text of at most 1 MB, with no zero byte. Shorten it.", 0};
  }
  const std::string query = Concat(kPrefix, text);
  PgQueryScanResult scanned = pg_query_scan(query.c_str());
  const auto frees_scanned = Freeing(scanned, pg_query_free_scan_result);
  ThrowIfFailed(scanned.error, text);
  const auto scan = Unpack<PgQuery__ScanResult>(pg_query__scan_result__descriptor, scanned.pbuf);
  const std::span tokens(scan->tokens, scan->n_tokens);
  if (std::ranges::count_if(tokens, IsOperator) > kMostOperators) {
    throw Mistake{Concat("an expression may have ", FormatCount(kMostOperators),
                         " operators, brackets and keywords. Split it into several features."),
                  0};
  }
  PgQueryProtobufParseResult parsed = pg_query_parse_protobuf(query.c_str());
  const auto frees_parsed = Freeing(parsed, pg_query_free_protobuf_parse_result);
  ThrowIfFailed(parsed.error, text);
  const auto tree =
      Unpack<PgQuery__ParseResult>(pg_query__parse_result__descriptor, parsed.parse_tree);
  return Translator(query, tokens).Translate(OnlyValueOf(*tree), 0);
}

}  // namespace

Result<Ptr> Parse(const std::string& text) {
  try {
    return ParseOrThrow(text);
  } catch (const Mistake& mistake) {
    return mistake.In(text, ErrorKind::kDefinition);
  }
}

}  // namespace featurewell::expr
