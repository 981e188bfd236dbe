package schema

// maxOutlineDepth is how many levels of objects an outline goes into.
const maxOutlineDepth = 8

// A Line is a field of an outline. Its Name is the key that reaches it.
type Line struct {
	Field
	// Like is the key under which the outline has the field's own fields already, if it does.
	Like string
}

// Outline returns the fields, each followed by its own. It goes into each declaration
// once, so it is no longer than the schema, however that refers to itself.
func (s Schema) Outline() []Line {
	o := outliner{shown: map[*node]string{}}
	o.enter(s, "the top level")
	o.addFields(s, "", 1)
	return o.lines
}

type outliner struct {
	lines []Line
	shown map[*node]string
}

// enter reports whether a schema declares something new, and otherwise returns where that was shown.
func (o *outliner) enter(s Schema, key string) (like string, isNew bool) {
	for _, declaration := range s.declarations() {
		if earlier, isShown := o.shown[declaration]; isShown {
			like = earlier
		} else {
			o.shown[declaration], isNew = key, true
		}
	}
	return like, isNew
}

func (o *outliner) addFields(s Schema, prefix string, depth int) {
	for _, field := range s.Fields() {
		field.Name = prefix + field.Name
		inner, key := field.Schema, field.Name
		if depth == maxOutlineDepth {
			o.lines = append(o.lines, Line{Field: field})
			continue
		}
		like, isNew := o.enter(inner, key)
		if !isNew {
			o.lines = append(o.lines, Line{field, like})
			continue
		}
		o.lines = append(o.lines, Line{Field: field})
		o.addFields(inner, key+".", depth+1)
	}
}
