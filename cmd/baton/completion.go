package main

import "fmt"

// The shell runs baton with the line so far in COMP_LINE, and kongplete answers.
var completionScripts = map[string]string{
	"bash": "complete -o default -C baton baton",
	"zsh":  "autoload -U +X bashcompinit && bashcompinit\ncomplete -o default -C baton baton",
	"fish": "complete -c baton -a '(COMP_LINE=(commandline -cp) baton)'",
}

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"One of ${enum}."`
}

// Help is shown by --help.
func (completionCommand) Help() string {
	return "Put this in your shell's start-up file:\n\n  eval \"$(baton completion bash)\"\n  baton completion fish | source"
}

func (c *completionCommand) Run() error {
	_, err := fmt.Println(completionScripts[c.Shell])
	return err
}
