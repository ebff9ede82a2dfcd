package main

import (
	"context"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"strings"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func writeAnnotations(_ context.Context, p *page) error {
	p.line("# Annotations\n\nAn annotation's value is a string, so put numbers and booleans in quotes.")
	return writeConstants(p, "api/v1alpha1/annotations.go")
}

func writeReasons(_ context.Context, p *page) error {
	p.line("# Conditions, reasons and Events\n\nA ForceSync's conditions give the reason that matters most. `status.objects` gives one for each object that needs attention.")
	return writeConstants(p, "api/v1alpha1/conditions.go")
}

// writeConstants writes a section for each block of constants, under the first sentence of its comment.
func writeConstants(p *page, path string) error {
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
	if err != nil {
		return err
	}
	for _, declaration := range file.Decls {
		block, isBlock := declaration.(*ast.GenDecl)
		if !isBlock || !block.Lparen.IsValid() {
			continue
		}
		title, rest, _ := strings.Cut(cell(block.Doc.Text()), ".")
		p.line("%s\n\n| Name | Meaning |\n|---|---|", strings.TrimRight("\n## "+title+"\n\n"+strings.TrimSpace(rest), "\n"))
		for _, spec := range block.Specs {
			constant := spec.(*ast.ValueSpec)
			meaning, explained := strings.CutPrefix(cell(constant.Doc.Text()), constant.Names[0].Name+" ")
			if !explained {
				return fmt.Errorf("%s needs a comment that starts with its name", constant.Names[0].Name)
			}
			meaning = strings.TrimPrefix(meaning, "means that ")
			if isName := strings.ContainsAny(strings.Fields(meaning)[0], "ABCDEFGHIJKLMNOPQRSTUVWXYZ"); !isName {
				meaning = strings.ToUpper(meaning[:1]) + meaning[1:]
			}
			p.line("| `%s` | %s |", valueOf(constant.Values[0]), meaning)
		}
	}
	return nil
}

// valueOf takes a string, or Prefix plus one.
func valueOf(value ast.Expr) string {
	if sum, isSum := value.(*ast.BinaryExpr); isSum {
		return v1alpha1.Prefix + valueOf(sum.Y)
	}
	return strings.Trim(value.(*ast.BasicLit).Value, `"`)
}
