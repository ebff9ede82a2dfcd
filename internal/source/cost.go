package source

import (
	"cmp"
	"errors"
	"regexp/syntax"
	"slices"
	"sync"
	"time"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// CEL charges for a call when it has returned, and by then one replace can have taken gigabytes.
// So each operand first goes through a meter: a function that returns it, and costs what the call may.
const (
	byLength  = "@length"
	byContent = "@content"
	bySquare  = "@square"

	// costLimit is in steps. A value is one, and so are ten bytes of text.
	costLimit = 50_000
	// timeLimit is for what the meters miss.
	timeLimit = time.Second
	// maxPattern is in characters and operators of a regular expression, with its repeats spelt out.
	maxPattern = 300
	// maxOptionalMaps bounds the macros that the parser expands by doubling all that comes before them.
	maxOptionalMaps = 3
)

var errTooCostly = errors.New("it is over the cost limit. Have it read less of the object")

// budget keeps all of one ForceSync's expressions to three seconds at a stretch, and to a tenth of a core after that.
// The cost limit alone would let 2,000 objects hold a worker for minutes.
type budget struct {
	sync.Mutex
	repaidAt time.Time
}

func (b *budget) isSpent(now time.Time) bool { return b.repaidAt.Sub(now) > 30*time.Second }

func (b *budget) spend(from, to time.Time) {
	b.repaidAt = from.Add(max(b.repaidAt.Sub(from), 0) + 10*to.Sub(from))
}

func meterFunctions() (functions []cel.EnvOption) {
	for _, name := range []string{byLength, byContent, bySquare} {
		functions = append(functions, cel.Function(name,
			cel.Overload(name, []*cel.Type{cel.DynType}, cel.DynType, cel.UnaryBinding(func(value ref.Val) ref.Val { return value }))))
	}
	return functions
}

func meterOf(function string) string {
	switch function {
	case operators.Index, operators.OptIndex, operators.OptSelect, operators.Conditional, overloads.Size, "hasValue", "value", "or", "orValue":
		return byLength
	case overloads.Matches, "replace", "join", "indexOf", "lastIndexOf", "sets.contains", "sets.equivalent", "sets.intersects":
		return bySquare
	}
	return byContent
}

type meters struct{}

// CallCost leaves all but the meters to CEL.
func (meters) CallCost(function, _ string, operands []ref.Val, _ ref.Val) *uint64 {
	if !slices.Contains([]string{byLength, byContent, bySquare}, function) {
		return nil
	}
	var cost uint64
	if weigh(operands[0], function != byLength, &cost); function == bySquare {
		cost = min(cost, costLimit) * min(cost, costLimit)
	}
	return &cost
}

// weigh stops at the limit, because a list can hold another many times over.
func weigh(value ref.Val, deep bool, cost *uint64) {
	*cost++
	if optional, is := value.(*types.Optional); is && optional.HasValue() {
		weigh(optional.GetValue(), deep, cost)
	}
	if sized, is := value.(traits.Sizer); is {
		size, _ := sized.Size().(types.Int)
		*cost += uint64(size) / 10
	}
	if collection, is := value.(traits.Iterable); is && deep {
		for items := collection.Iterator(); *cost <= costLimit && items.HasNext() == types.True; {
			item := items.Next()
			weigh(item, deep, cost)
			if fields, is := value.(traits.Mapper); is {
				weigh(fields.Get(item), deep, cost)
			}
		}
	}
}

// admit refuses what no meter can bound, and readies a parsed tree for the type checker. A meter
// hides the type of what goes into another value: the checker takes minutes over deeply nested types.
func admit(tree *ast.AST) (err error) {
	meter := meterIn(tree)
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		switch call := node.AsCall(); {
		case node.Kind() == ast.StructKind:
			err = cmp.Or(err, errorAt(tree.SourceInfo().GetStartLocation(node.ID()), "a message cannot be built here"))
		case node.Kind() == ast.MapKind:
			for _, entry := range node.AsMap().Entries() {
				meter(entry.AsMapEntry().Key(), byContent)
				meter(entry.AsMapEntry().Value(), byLength)
			}
		case node.Kind() == ast.ListKind, slices.Contains([]string{"of", "ofNonZeroValue", "optional.of", "type"}, call.FunctionName()):
			for _, item := range slices.Concat(node.AsList().Elements(), call.Args()) {
				meter(item, byLength)
			}
		case call.FunctionName() == overloads.Matches && len(call.Args()) > 0:
			if pattern := call.Args()[len(call.Args())-1]; !isShortPattern(pattern) {
				err = cmp.Or(err, errorAt(tree.SourceInfo().GetStartLocation(pattern.ID()), "matches needs a short, valid regular expression in quotes"))
			}
		}
	}))
	return err
}

func isShortPattern(node ast.Expr) bool {
	text, isText := node.AsLiteral().(types.String)
	parsed, err := syntax.Parse(string(text), syntax.Perl)
	return isText && err == nil && patternSize(parsed) <= maxPattern
}

// patternSize counts repeats without spelling them out, which could take gigabytes.
func patternSize(pattern *syntax.Regexp) int {
	size := 1
	if pattern.Op == syntax.OpLiteral {
		size = len(pattern.Rune)
	}
	for _, part := range pattern.Sub {
		size += patternSize(part)
	}
	return min(size*max(1, pattern.Min, pattern.Max), maxPattern+1)
}

// metered returns a checked tree with a meter on each operand, and without the types, which no longer fit.
func metered(tree *ast.AST) *ast.AST {
	meter := meterIn(tree)
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		if node.Kind() == ast.ComprehensionKind {
			meter(node.AsComprehension().IterRange(), byLength)
		}
		call := node.AsCall()
		operands := call.Args()
		if call.IsMemberFunction() {
			operands = append([]ast.Expr{call.Target()}, operands...)
		}
		if call.FunctionName() == overloads.Matches {
			// The pattern stays a literal, so that it is compiled once.
			operands = operands[:1]
		}
		for _, operand := range operands {
			// A macro's result so far has been paid for, item by item.
			if operand.AsIdent() != "@result" {
				meter(operand, meterOf(call.FunctionName()))
			}
		}
	}))
	return ast.NewAST(tree.Expr(), tree.SourceInfo())
}

// meterIn returns a function that turns a node of tree into a meter's call on that node.
func meterIn(tree *ast.AST) func(node ast.Expr, meter string) {
	factory, id := ast.NewExprFactory(), ast.MaxID(tree)
	return func(node ast.Expr, meter string) {
		id++
		operand := factory.NewUnspecifiedExpr(id)
		operand.SetKindCase(node)
		node.SetKindCase(factory.NewCall(node.ID(), meter, operand))
	}
}
