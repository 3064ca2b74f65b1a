<qgis version="3.28" styleCategories="Symbology">
  <pipe>
    <rasterrenderer type="paletted" band="1" opacity="1" alphaBand="-1">
      <colorPalette>
        <paletteEntry value="1" label="maize" color="#e69f00" alpha="255" />
        <paletteEntry value="2" label="water" color="#56b4e9" alpha="255" />
        <paletteEntry value="3" label="wheat" color="#009e73" alpha="255" />
      </colorPalette>
    </rasterrenderer>
  </pipe>
</qgis>