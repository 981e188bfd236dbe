package schema

// maxOutlineDepth is how many levels of objects an outline goes into.
const maxOutlineDepth = 8

// A Line is a field of an outline. Its Name is the key that reaches it.
type Line struct {
	Field
	// Like is the key under which the outline has the field's own fields already, if it does.
	Like string
}

// Outline returns the fields, the required ones first, each followed by its own. It goes into each declaration
// once, so it is no longer than the schema, however that refers to itself.
func (s Schema) Outline() []Line {
	o := outliner{shown: map[*node]string{}}
	inner, key := Field{Schema: s}.Inside()
	o.enter(inner, "the top level")
	if key != "" {
		key += "."
	}
	o.addFields(inner, key, 1)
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
	for _, field := range s.RequiredFirst() {
		field.Name = prefix + field.Name
		o.lines = append(o.lines, Line{Field: field})
		if depth == maxOutlineDepth {
			continue
		}
		inner, key := field.Inside()
		if like, isNew := o.enter(inner, key); isNew {
			o.addFields(inner, key+".", depth+1)
		} else {
			o.lines[len(o.lines)-1].Like = like
		}
	}
}

// Inside returns the schema that has the field's own fields, and the key that they follow. For an array, that is its first element.
func (f Field) Inside() (s Schema, key string) {
	s, key = f.Schema, f.Name
	for range maxOutlineDepth {
		if s.declarations() != nil || !s.SaysArray() {
			break
		}
		s, key = s.Element(0), key+"[0]"
	}
	return s, key
}
