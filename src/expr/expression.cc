#include "expr/expression.h"

#include <algorithm>
#include <utility>

#include "expr/calls.h"
#include "expr/syntax.h"
#include "expr/value_types.h"

namespace featurewell {
namespace expr {
namespace {

/// Forms such as BETWEEN repeat an operand, so nesting them multiplies the work.
constexpr size_t kMostNodes = 200'000;

/// The scope's own failure, which is no mistake in the text.
struct UntypedColumn : std::exception {
  explicit UntypedColumn(Status reason) : status(std::move(reason)) {}
  Status status;
};

/// Resolves names and types.
class Checker {
 public:
  Checker(const Scope& scope, std::vector<size_t>& inputs) : scope_(&scope), inputs_(&inputs) {}

  /// Throws `Mistake`, or `UntypedColumn`.
  Node Check(const Syntax& syntax) {
    if (++nodes_ > kMostNodes) {
      throw Mistake{"the expression is too large. Split it into several features.", 0};
    }
    if (syntax.kind == Syntax::Kind::kName) return Resolve(syntax.path, syntax.position);
    if (syntax.kind == Syntax::Kind::kConstant) {
      return {
          .type = syntax.constant->type, .position = syntax.position, .constant = syntax.constant};
    }
    std::vector<Node> arguments;
    arguments.reserve(syntax.arguments.size());
    for (const Syntax::Ptr& argument : syntax.arguments) arguments.push_back(Check(*argument));
    return syntax.kind == Syntax::Kind::kCast
               ? MakeCast(std::move(arguments[0]), syntax.type, syntax.position)
               : MakeCall(syntax.function, std::move(arguments), syntax.position);
  }

  Node Input(size_t column, size_t position) {
    Result<TypePtr> type = scope_->type_of(column);
    if (!type.ok()) throw UntypedColumn(type.status());
    const auto index = static_cast<size_t>(std::ranges::find(*inputs_, column) - inputs_->begin());
    if (index == inputs_->size()) inputs_->push_back(column);
    Node input{.type = *type, .position = position, .input = index};
    TypePtr plain = PlainType(input.type);
    // A naive time in the data is UTC. Only AT TIME ZONE and casts make wall-clock times.
    const auto* time = dynamic_cast<const arrow::TimestampType*>(plain.get());
    if (time != nullptr && time->timezone().empty()) plain = arrow::timestamp(time->unit(), "UTC");
    if (plain->Equals(*input.type)) return input;
    const auto decode = [plain](const Arguments& arguments) -> Result<arrow::Datum> {
      return Widen(arguments[0].make_array(), plain);
    };
    return MakeUnary(decode, std::move(input), position);
  }

  /// The columns of that name in the case written or, if there are none, in any case.
  std::vector<size_t> Find(const std::string* qualifier, const std::string& name) const {
    std::vector<size_t> exact;
    std::vector<size_t> loose;
    const std::string lowered = Lowered(name);
    for (size_t i = 0; i < scope_->columns.size(); ++i) {
      const Scope::Column& column = scope_->columns[i];
      if (column.name.size() != name.size()) continue;
      if (qualifier != nullptr && Lowered(column.qualifier) != Lowered(*qualifier)) continue;
      if (Lowered(column.name) == lowered) (column.name == name ? exact : loose).push_back(i);
    }
    return exact.empty() ? loose : exact;
  }

 private:
  Node Resolve(std::span<const std::string> path, size_t position) {
    std::vector<size_t> found =
        path.size() > 1 ? Find(path.data(), path[1]) : std::vector<size_t>();
    const size_t used = found.empty() ? 1 : 2;
    if (found.empty()) found = Find(nullptr, path[0]);
    if (found.empty()) throw Mistake{Missing(path), position};
    if (found.size() > 1) {
      throw Mistake{Concat(Quote(path[used - 1]), " could be ", Spelled(found[0]), " or ",
                           Spelled(found[1]), ". Write one of those."),
                    position};
    }
    Node node = Input(found[0], position);
    for (const std::string& member : path.subspan(used)) node = Member(std::move(node), member);
    return node;
  }

  static Node Member(Node whole, const std::string& member) {
    const size_t position = whole.position;
    const bool is_struct = whole.type->id() == arrow::Type::STRUCT;
    const int index =
        is_struct ? static_cast<const arrow::StructType&>(*whole.type).GetFieldIndex(member) : -1;
    if (index < 0) {
      throw Mistake{Concat("this is a ", *whole.type, ", which has no member ", Quote(member), "."),
                    position};
    }
    const auto take = [index](const Arguments& arguments) -> Result<arrow::Datum> {
      return arguments[0].array_as<arrow::StructArray>()->GetFlattenedField(index);
    };
    return MakeUnary(take, std::move(whole), position);
  }

  std::string Spelled(size_t index) const {
    const Scope::Column& column = scope_->columns[index];
    return column.qualifier.empty() ? column.name : column.qualifier + "." + column.name;
  }

  std::string Missing(std::span<const std::string> path) const {
    if (path[0] == kNow) {
      return "now() is a label's time, which a source's rows do not know. Use it in a derived "
             "feature.";
    }
    const std::string name = path.size() > 1 ? path[0] + "." + path[1] : path[0];
    std::vector<std::string> known;
    for (size_t i = 0; i < scope_->columns.size(); ++i) {
      const std::string& own = scope_->columns[i].name;
      if (own != kNow) known.push_back(path.size() > 1 ? Spelled(i) : own);
    }
    return Concat("there is no column ", Quote(name), ". ", Suggest(name, known));
  }

  const Scope* scope_;
  std::vector<size_t>* inputs_;
  size_t nodes_ = 0;
};

}  // namespace
}  // namespace expr

void Scope::AddNow() { columns.push_back({.name = std::string(expr::kNow)}); }

Result<Expression> Expression::Compile(const std::string& text, const Scope& scope) {
  Expression expression;
  expression.text_ = text;
  expr::Checker checker(scope, expression.inputs_);
  try {
    const std::vector<size_t> named = checker.Find(nullptr, text);
    if (named.size() == 1 && scope.columns[named[0]].name == text) {
      expression.root_ = std::make_shared<expr::Node>(checker.Input(named[0], 0));
    } else {
      ARROW_ASSIGN_OR_RAISE(const expr::Syntax::Ptr syntax, expr::Parse(text));
      expression.root_ = std::make_shared<expr::Node>(checker.Check(*syntax));
    }
  } catch (const expr::Mistake& mistake) {
    return mistake.In(text, ErrorKind::kDefinition);
  } catch (const expr::UntypedColumn& failure) {
    return failure.status;
  }
  return expression;
}

Result<Expression> Expression::CompileCondition(const std::string& text, const Scope& scope) {
  ARROW_ASSIGN_OR_RAISE(Expression condition, Compile(text, scope));
  const arrow::Type::type id = condition.type()->id();
  if (id != arrow::Type::BOOL && id != arrow::Type::NA) {
    const std::string problem = Concat("this gives ", expr::NameOf(*condition.type()),
                                       ", not true or false. Compare it with something.");
    return expr::Mistake{problem, 0}.In(text, ErrorKind::kDefinition);
  }
  condition.root_ =
      std::make_shared<expr::Node>(expr::MakeCast(*condition.root_, arrow::boolean(), 0));
  return condition;
}

const TypePtr& Expression::type() const { return root_->type; }

bool Expression::is_column() const { return root_->input.has_value(); }

Result<ArrayPtr> Expression::Evaluate(const arrow::ArrayVector& inputs, int64_t rows,
                                      const ArrayPtr& needed) const {
  try {
    return expr::Broadcast(expr::Evaluate(*root_, inputs, rows, needed), rows);
  } catch (const expr::Mistake& mistake) {
    return mistake.In(text_, ErrorKind::kData);
  }
}

}  // namespace featurewell
