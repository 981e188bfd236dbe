package schema

// maxOutlineDepth is how many levels of nested objects an outline shows.
const maxOutlineDepth = 8

// A Line is one field in an outline. Its Name is the full command-line key, such as a.b[0].c.
type Line struct {
	Field
	// Like is set if this field's nested fields were already listed. It is the key under which they appear.
	Like string
}

// Outline lists the fields, required ones first, each followed by its nested fields.
// It expands each "properties" object only once, so the outline is never longer than the schema, even if the schema is recursive.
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

// enter marks a schema's properties as shown under key, and reports whether any were new.
// If not, like is the key under which they were shown.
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

// Inside returns the schema that declares the field's nested fields, and the key prefix for them.
// For an array, these belong to its first element.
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
