package source

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/ext"
	"github.com/google/cel-go/interpreter"
)

// language has the libraries of Flux's health checks.
var language = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(append(meterFunctions(), cel.ParserRecursionLimit(64), cel.CrossTypeNumericComparisons(true),
		cel.OptionalTypes(), ext.Strings(), ext.Sets(), ext.Encoders())...)
})

// expression is a question in CEL about an object, whose top-level fields are the variables.
type expression struct {
	program cel.Program
	// names are the variables and fields that the text names, and so all that an error may quote.
	names map[string]bool
}

func compile(text string) (*expression, error) {
	env, err := language()
	if err != nil {
		return nil, err
	}
	if strings.Count(text, "optMap")+strings.Count(text, "optFlatMap") > maxOptionalMaps {
		return nil, fmt.Errorf("it has more than %d uses of optMap and optFlatMap", maxOptionalMaps)
	}
	tree, issues := env.Parse(text)
	if issues.Err() != nil {
		return nil, firstOf(issues)
	}
	// Any name can be a top-level field of some kind.
	compiled, variables := &expression{names: map[string]bool{}}, []cel.EnvOption{}
	ast.PostOrderVisit(tree.NativeRep().Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		if node.Kind() == ast.SelectKind {
			compiled.names[node.AsSelect().FieldName()] = true
		} else if _, isType := env.CELTypeProvider().FindIdent(node.AsIdent()); node.Kind() == ast.IdentKind && (!isType || node.AsIdent() == "type") {
			compiled.names[node.AsIdent()], variables = true, append(variables, cel.Variable(node.AsIdent(), cel.DynType))
		}
	}))
	if env, err = env.Extend(variables...); err != nil {
		return nil, err
	}
	if err := admit(tree.NativeRep()); err != nil {
		return nil, err
	}
	if tree, issues = env.Check(tree); issues.Err() != nil {
		return nil, firstOf(issues)
	}
	if result := tree.OutputType(); result.Kind() != types.BoolKind && result.Kind() != types.DynKind {
		return nil, errorAt(tree.NativeRep().SourceInfo().GetStartLocation(tree.NativeRep().Expr().ID()), fmt.Sprintf("it gives %s, not a bool", result))
	}
	compiled.program, err = env.PlanProgram(metered(tree.NativeRep()), cel.CostTracking(meters{}), cel.CostLimit(costLimit),
		cel.InterruptCheckFrequency(100), cel.OptimizeRegex(interpreter.MatchesRegexOptimization))
	return compiled, err
}

func firstOf(issues *cel.Issues) error {
	first := issues.Errors()[0]
	return errorAt(first.Location, first.Message)
}

func errorAt(at common.Location, message string) error {
	return fmt.Errorf("line %d, column %d: %.300s", max(at.Line(), 1), max(at.Column(), 0)+1, message)
}

var missingField = regexp.MustCompile(`^no such (?:key|attribute\(s\)): (\w+)`)

// holds never passes on CEL's own error, which can quote any value of the object.
func (e *expression) holds(object map[string]any) (bool, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeLimit)
	defer cancel()
	result, _, err := e.program.ContextEval(ctx, object)
	if answer, isBool := result.(types.Bool); err == nil && isBool {
		return bool(answer), nil
	}
	if err == nil {
		return false, errors.New("it does not give a bool")
	}
	if _, tooCostly := errors.AsType[interpreter.EvalCancelledError](err); tooCostly || ctx.Err() != nil {
		return false, errTooCostly
	}
	if found := missingField.FindStringSubmatch(err.Error()); found != nil && e.names[found[1]] {
		return false, fmt.Errorf("the field %s is missing", found[1])
	}
	return false, errors.New("a key or an item is missing, or a value does not suit its function")
}
