ignores case:
  text: Tea, tea and TEA
  counts: {tea: 3, and: 1}
keeps apostrophes:
  text: It's Ada's, it's not yours
  counts: {"it's": 2, "ada's": 1}
breaks ties alphabetically:
  text: pear fig apple
  counts: {apple: 1, fig: 1}
finds nothing in punctuation:
  text: "... ?!"
  counts: {}
