package commands

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"mcpq/internal/base/suggest"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/units"
)

// In the constructors below, names is "long" or "long,s", and usage begins with the value's placeholder in backquotes. Help,
// man pages and completion all use the placeholder: FILE and DIR complete as paths, and a|b as choices.

func splitNames(names string) (long string, short []string) {
	long, letter, hasShort := strings.Cut(names, ",")
	if hasShort {
		short = []string{letter}
	}
	return long, short
}

func toggle(into *bool, names, usage string) cli.Flag {
	long, short := splitNames(names)
	return &cli.BoolFlag{Name: long, Aliases: short, Usage: usage, Destination: into}
}

// trigger returns a boolean flag that calls on when it is set.
func trigger(name, usage string, on func()) cli.Flag {
	return &cli.BoolFlag{Name: name, Usage: usage, Destination: new(bool), Action: func(_ *cli.Context, isOn bool) error {
		if isOn {
			on()
		}
		return nil
	}}
}

func parsed(names, usage string, set func(string) error) cli.Flag {
	long, short := splitNames(names)
	return &cli.StringFlag{Name: long, Aliases: short, Usage: usage, Action: func(_ *cli.Context, value string) error {
		if err := set(value); err != nil {
			return fault.Usage.Errorf("--%s: %w", long, err)
		}
		return nil
	}}
}

func parsedInto[T any](into *T, names, usage string, parse func(string) (T, error)) cli.Flag {
	return parsed(names, usage, func(value string) (err error) {
		*into, err = parse(value)
		return err
	})
}

func text(into *string, names, usage string) cli.Flag {
	return parsedInto(into, names, usage, func(value string) (string, error) { return value, nil })
}

var errEmpty = errors.New("its value is empty; is a shell variable not set?")

// notEmpty is like text, but rejects an empty value. Use it for a flag that protects something, where an empty value would
// otherwise be treated as if the flag were absent.
func notEmpty(into *string, names, usage string) cli.Flag {
	return parsedInto(into, names, usage, func(value string) (string, error) {
		if value == "" {
			return "", errEmpty
		}
		return value, nil
	})
}

// file returns a flag for a path. The path is made absolute, because it may be stored or used from another folder.
func file(into *string, names, usage string) cli.Flag {
	return parsedInto(into, names, usage, filepath.Abs)
}

// files is like file, for a flag that may be repeated.
func files(into *[]string, names, usage string) cli.Flag {
	return checkedList(new([]string), names, usage, func(value string) error {
		path, err := filepath.Abs(value)
		*into = append(*into, path)
		return err
	})
}

func duration(into *time.Duration, names, usage string) cli.Flag {
	if *into > 0 {
		usage += " (default " + units.FormatDuration(*into) + ")"
	}
	return parsedInto(into, names, "`TIME` "+usage, units.ParseDuration)
}

func size(into *int, names, usage string) cli.Flag {
	return parsedInto(into, names, "`SIZE` "+usage, units.ParseSize)
}

func number(into *int, names, usage string) cli.Flag {
	if *into > 0 {
		usage += " (default " + strconv.Itoa(*into) + ")"
	}
	return parsedInto(into, names, "`N` "+usage, func(value string) (int, error) {
		n, err := strconv.ParseInt(value, 10, 32)
		if err != nil || n < 1 {
			return 0, fmt.Errorf("%q is not a number from 1 up", value)
		}
		return int(n), nil
	})
}

func choice[T ~string](into *T, names, usage string, choices ...string) cli.Flag {
	return parsedInto(into, names, "`"+strings.Join(choices, "|")+"` "+usage, func(value string) (T, error) {
		return T(value), suggest.CheckChoice(value, choices)
	})
}

// repeated returns a flag that appends its value to into each time it is given.
func repeated(into *[]string, names, usage string) cli.Flag {
	return checkedList(into, names, usage, func(string) error { return nil })
}

// checkedList is like repeated, but each value must pass check.
func checkedList(into *[]string, names, usage string, check func(string) error) cli.Flag {
	long, short := splitNames(names)
	return &cli.StringSliceFlag{Name: long, Aliases: short, Usage: usage, KeepSpace: true, Action: func(_ *cli.Context, values []string) error {
		for _, value := range values {
			if err := check(value); err != nil {
				return fault.Usage.Errorf("--%s: %w", long, err)
			}
		}
		*into = append(*into, values...)
		return nil
	}}
}

// group puts flags under a heading in the help. An empty heading hides them.
func group(heading string, flags ...cli.Flag) []cli.Flag {
	for _, flag := range flags {
		switch flag := flag.(type) {
		case *cli.BoolFlag:
			flag.Category, flag.Hidden = heading, heading == ""
		case *cli.StringFlag:
			flag.Category, flag.Hidden = heading, heading == ""
		case *cli.StringSliceFlag:
			flag.Category, flag.Hidden = heading, heading == ""
		}
	}
	return flags
}

// fromEnvironment makes an environment variable the default of a flag that takes a value.
func fromEnvironment(definition cli.Flag, variable string) cli.Flag {
	flag := definition.(*cli.StringFlag)
	flag.Usage, flag.EnvVars = strings.TrimSuffix(flag.Usage, " (default none)")+" (default $"+variable+")", []string{variable}
	return flag
}

// applyEnvironment sets a flag that was not given from its environment variable, if it has one and the variable is set.
func applyEnvironment(definition cli.Flag) error {
	flag, takesValue := definition.(*cli.StringFlag)
	if !takesValue || flag.EnvVars == nil || os.Getenv(flag.EnvVars[0]) == "" {
		return nil
	}
	if err := flag.Action(nil, os.Getenv(flag.EnvVars[0])); err != nil {
		return fmt.Errorf("$%s, the default for %w", flag.EnvVars[0], err)
	}
	return nil
}
