package force_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/test/cli"
)

const module = "github.com/forcesync/forcesync"

const program = `package main

import "` + module + `/pkg/force"

func main() { _, _ = force.New(nil) }
`

func TestAnotherModuleBuildsWithoutControllerRuntimeOrCEL(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	root, err := filepath.Abs("../..")
	g.Expect(err).NotTo(HaveOccurred())
	// With this module's own requirements, nothing has to be downloaded.
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join(root, name))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(os.WriteFile(filepath.Join(dir, name), text, 0o600)).To(Succeed())
	}
	g.Expect(os.WriteFile(filepath.Join(dir, "main.go"), []byte(program), 0o600)).To(Succeed())
	goTool := cli.Program{Path: "go", Args: []string{"-C", dir}}
	g.Expect(goTool.Run(t.Context(), "mod", "edit", "-module=example.com/user", "-require="+module+"@v0.0.0", "-replace="+module+"="+root)).Error().NotTo(HaveOccurred())

	g.Expect(goTool.Run(t.Context(), "build", ".")).Error().NotTo(HaveOccurred())
	g.Expect(goTool.Run(t.Context(), "list", "-deps", ".")).To(And(ContainSubstring("k8s.io/client-go"), Not(MatchRegexp("controller-runtime|cel-go"))))
}

func TestNoInternalTypeIsExported(t *testing.T) {
	g := NewWithT(t)
	paths, err := filepath.Glob("*.go")
	g.Expect(paths, err).NotTo(BeEmpty())
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		g.Expect(err).NotTo(HaveOccurred())
		internal := map[string]bool{}
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			internal[filepath.Base(imported)] = strings.Contains(imported, "/internal/")
		}
		ast.FileExports(file)
		ast.Inspect(file, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.FuncDecl:
				node.Body = nil
				return node.Recv == nil || hasExportedName(node.Recv.List[0].Type)
			case *ast.SelectorExpr:
				from, _ := node.X.(*ast.Ident)
				g.Expect(from != nil && internal[from.Name]).To(BeFalse(), "%s exports %s.%s", path, from, node.Sel)
			}
			return true
		})
	}
}

func hasExportedName(receiver ast.Expr) bool {
	if pointer, ok := receiver.(*ast.StarExpr); ok {
		receiver = pointer.X
	}
	name, ok := receiver.(*ast.Ident)
	return ok && name.IsExported()
}
